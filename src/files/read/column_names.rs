//! What tells a row of column names from a first item, where both are plain words.

use super::{Row, is_figure, mostly};

/// Frequent in column names and rare as values: English, then German, French, Spanish, Italian,
/// Portuguese, Dutch and Nordic.
const WORDS: &str = "\
    account action address amount assignee body category city client code comment comments \
    company contact country currency customer date department description details document e \
    email employee file filename first folder full id invoice item job key label language last \
    link location mail message name note notes number order owner path phone product project \
    question reason recipient region role sku source state status subject summary supplier \
    surname task team text ticket title topic type url user username value vendor what who \
    abteilung artikel beschreibung betreff bezeichnung firma kunde land lieferant nachname ort \
    stadt vorname adresse fournisseur nom pays prénom société ville apellido ciudad cliente \
    empresa nombre país proveedor città cognome fornitore nome cidade fornecedor klant \
    leverancier naam omschrijving plaats kund leverandør leverantör namn navn nimi";

pub fn are_evident(header: &Row, below: &[&Row]) -> bool {
    let names = header.cells.iter().map(|cell| cell.value()).enumerate();
    names.filter(|(_, name)| !name.is_empty()).any(|(column, name)| {
        let differs_in = |feature: fn(&str) -> bool| {
            !feature(name) && mostly(below.iter().copied(), column, feature)
        };
        is_usual(name)
            || differs_in(is_figure)
            || differs_in(|text| text.contains(char::is_numeric))
            || differs_in(|text| text.contains(['@', '/', '\\']))
            || differs_in(|text| !is_identifier(text))
    })
}

fn is_usual(name: &str) -> bool {
    let is_word = |word: &str| WORDS.split(' ').any(|it| unicase::eq(it, word));
    name.len() > 1 && name.split([' ', '_', '-']).all(is_word)
}

/// As programs name columns: `payee`, `cost_centre` or `costCentre`.
fn is_identifier(text: &str) -> bool {
    (text.starts_with(char::is_lowercase) || text.contains('_'))
        && text.chars().all(|it| it.is_alphanumeric() || it == '_')
}
