//! What tells a row of column names from a first item, where both are plain words.

use super::{Row, is_figure, mostly};

/// Whatever stands before one of these, the whole is a column's name.
const ENDINGS: &str = "address code date id name number status type";

/// Frequent in column names and rare as values: English, then German, French, Spanish, Italian,
/// Portuguese, Dutch, Nordic, Polish, Russian, Japanese and Chinese.
const NAMES: &str = "\
    account action amount assignee beneficiary body branch category city colour color comment \
    country county currency department dept description detail division domain file filename \
    firstname folder forename full fullname gender host hostname item job key keyword label \
    language lastname link location login nationality path payee payer people position product \
    province reason recipient region role sender site sku source state street subject summary \
    surname tag text title topic town url username value website what who \
    abteilung artikel beschreibung betreff bezeichnung firma land nachname namen ort stadt \
    vorname adresse nom pays prénom société ville apellido ciudad empresa nombre país città \
    cognome nome cidade naam omschrijving plaats namn navn nimi imię nazwa nazwisko имя название \
    наименование фамилия фио 名前 名称 姓名 氏名";

/// Frequent as either: in `Ann Lee,Manager,Oslo` it is a value.
const NAMES_OR_VALUES: &str = "\
    application bank client company contact customer document email employee first group invoice \
    last mail manager member message note office order owner partner person phone project \
    question server service staff student supervisor supplier task team ticket user vendor \
    kunde kunden lieferant lieferanten mitarbeiter fournisseur cliente proveedor fornitore \
    fornecedor klant leverancier kund leverandør leverantör";

pub fn are_evident(header: &Row, below: &[&Row]) -> bool {
    let names = header.cells.iter().map(|cell| cell.value()).enumerate();
    let mut names = names.filter(|(_, name)| !name.is_empty());
    let usual = Vec::from_iter(header.values().map(is_usual));
    let is_from_a_program = header.values().all(is_identifier);
    usual.first() == Some(&true)
        || usual.iter().filter(|it| **it).count() > 1
        || names.any(|(column, name)| {
            let differs_in = |feature: fn(&str) -> bool| {
                !feature(name) && mostly(below.iter().copied(), column, feature)
            };
            is_only_a_name(name)
                || differs_in(is_figure)
                || differs_in(|text| text.contains(char::is_numeric))
                || differs_in(|text| text.contains(['@', '/', '\\']))
                || is_from_a_program && differs_in(|text| !is_identifier(text))
        })
}

pub fn is_usual(name: &str) -> bool {
    let words = words(name);
    let is_listed = |word: &String| has(NAMES, word) || has(NAMES_OR_VALUES, word);
    words.last().is_some_and(|last| has(ENDINGS, last) || words.iter().all(is_listed))
}

fn is_only_a_name(name: &str) -> bool {
    is_usual(name) && words(name).iter().any(|word| !has(NAMES_OR_VALUES, word))
}

/// In the singular or the plural.
fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| {
        matches!(word.strip_prefix(it), Some("" | "s" | "es"))
            || it.strip_suffix('y').is_some_and(|stem| word.strip_prefix(stem) == Some("ies"))
    })
}

/// `JobTitle` and `Job title (in English):` both have `job` and `title`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars().take_while(|it| *it != '(') {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    let spaced = spaced.replace("e-mail", "email");
    let words = spaced.split([' ', '_', '-', ':', '*']);
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// As programs name columns: `payee`, `cost_centre` or `costCentre`.
fn is_identifier(text: &str) -> bool {
    (text.starts_with(char::is_lowercase) || text.contains('_'))
        && text.chars().all(|it| it.is_alphanumeric() || it == '_')
}
