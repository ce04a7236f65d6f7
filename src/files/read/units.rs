//! A second row of headings, such as `,EUR,kg`, which would otherwise become an item.

use super::{Row, is_figure, mostly};
use crate::files::currency::is_currency;

const UNITS: &str = "% ‰ °C °F cm d day days ea ft g gal h hours hrs kg km kW kWh l L lb lbs m m2 \
                     m3 m² m³ mg mi min ml mm ms MWh oz pc pcs pieces qty s sec st Stk Stück t \
                     units yy yyyy YY YYYY JJJJ";

/// The number of the first of these rows, if it seems to describe the columns of the others.
pub fn find(rows: &[Row]) -> Option<u64> {
    let (row, below) = rows.split_first()?;
    let cells = row.cells.iter().map(|cell| cell.value()).enumerate();
    let values: Vec<_> = cells.filter(|(_, value)| !value.is_empty()).collect();
    let heads_amounts = |column| mostly(below, column, is_amount);
    let is_indented = values.first().is_some_and(|(column, _)| *column > 0);
    // A column of currencies has them in its other rows too.
    let stands_out =
        |column, value| heads_amounts(column) || is_unit(value) && !mostly(below, column, is_unit);
    let is_units = values.iter().any(|(column, value)| is_unit(value) && heads_amounts(*column))
        || is_indented && values.iter().all(|(column, value)| stands_out(*column, value));
    (is_units && !values.iter().any(|(_, value)| is_amount(value))).then_some(row.number)
}

/// Such as `kg`, `(EUR)`, `in $`, `EUR/h` or `dd.mm.yyyy`.
fn is_unit(text: &str) -> bool {
    let mut words = text.split([' ', '/', '.', '-', '(', ')', '[', ']']);
    words.any(|word| is_currency(word) || UNITS.split(' ').any(|it| it == word))
}

/// A number or a date, perhaps with its unit.
fn is_amount(text: &str) -> bool {
    text.split(' ').any(is_figure) && text.split(' ').all(|it| is_figure(it) || is_unit(it))
}
