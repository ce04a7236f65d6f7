use anyhow::Result;
use proptest::{collection::vec, option, prelude::*};

use super::{
    contents::{Cell, Page},
    frames::{Reader, Writer, verify},
};
use crate::{fuzz, repository::Datum};

type Cells = Vec<Option<Datum>>;

/// Adds each page that the reader gives, as far as it comes.
fn read(file: &[u8], pages: &mut Vec<Cells>) -> Result<()> {
    let mut reader = Reader::begin(file)?;
    while let Some(page) = reader.read::<Page>()? {
        pages.push(page.cells.into_iter().map(|cell| cell.datum).collect());
    }
    Ok(())
}

#[test]
fn a_changed_backup_is_refused_before_any_changed_page_is_used() {
    let datum = prop_oneof![
        any::<i64>().prop_map(Datum::Integer),
        "[aé\\x00]{0,9}".prop_map(Datum::Text),
        vec(any::<u8>(), 0..20).prop_map(Datum::Bytes),
    ];
    let inputs = (vec(vec(option::of(datum), 0..5), 0..4), fuzz::mutation(&["\0\0\0\0", "ÿÿ"]));
    fuzz::run("backups", 300, inputs, |(pages, mutation)| {
        let mut file = Vec::new();
        let mut writer = Writer::begin(&mut file).unwrap();
        for cells in pages.clone() {
            let cells = cells.into_iter().map(|datum| Cell { datum }).collect();
            writer.write(&Page { table: 0, cells }).unwrap();
        }
        writer.end().unwrap();

        for bytes in [file.clone(), mutation.apply(&file)] {
            let mut given = Vec::new();
            let is_whole = read(&bytes, &mut given).is_ok();
            assert_eq!([is_whole, verify(&bytes[..]).is_ok()], [bytes == file; 2]);
            assert!(if is_whole { given == pages } else { pages.starts_with(&given) });
        }
    });
}
