use sea_orm::{DbBackend, Value, sea_query::ArrayType};

use crate::repository::{
    dialect::{Dialect, Sql},
    rows::Rows,
};

pub struct Postgres;

impl Dialect for Postgres {
    fn backend(&self) -> DbBackend {
        DbBackend::Postgres
    }

    fn max_rows(&self) -> usize {
        1000
    }

    fn joins_writes(&self) -> bool {
        true
    }

    /// sea-query's arrays cannot hold NULL, so one more has a bit for each value that stands in for it.
    fn push_rows(&self, sql: &mut Sql, Rows(columns): Rows) {
        let (first, _) = columns[0];
        sql.push("(SELECT ").push(first);
        for (bit, (name, _)) in columns.iter().enumerate().skip(1) {
            sql.push(&format!(
                ", CASE WHEN nulls & {} = 0 THEN {name} END AS {name}",
                1_i64 << bit
            ));
        }
        sql.push(" FROM (SELECT ");
        let mut nulls = vec![0_i64; columns[0].1.len()];
        for (bit, (name, mut values)) in columns.into_iter().enumerate() {
            let element = element_type(&values);
            // Past its end an array gives NULL.
            values.truncate(values.iter().rposition(Value::is_some).map_or(0, |last| last + 1));
            for (value, nulls) in values.iter_mut().zip(&mut nulls).filter(|it| !it.0.is_some()) {
                (*value, *nulls) = (value.dummy_value(), *nulls | 1 << bit);
            }
            sql.push("unnest(?) AS ").push(name).push(", ");
            sql.bind(Value::Array(element, Some(Box::new(values))));
        }
        sql.push("unnest(?) AS nulls) AS u) AS v").bind(nulls);
    }

    fn push_among(&self, sql: &mut Sql, Rows(mut columns): Rows) {
        let (_, values) = columns.swap_remove(0);
        sql.push(" = ANY(?)").bind(Value::Array(element_type(&values), Some(Box::new(values))));
    }

    fn join_by_key(&self, table: &str, alias: &str, key: &str) -> String {
        format!(" CROSS JOIN LATERAL (SELECT * FROM {table} WHERE key = {key} LIMIT 1) {alias} ")
    }

    fn indexed_key(&self, alias: &str) -> String {
        format!("({alias}.key + 0)")
    }

    fn find_table(&self) -> &'static str {
        "SELECT 1 WHERE to_regclass(?) IS NOT NULL"
    }

    fn list_columns(&self) -> &'static str {
        "SELECT t.relname::text, c.attname::text, c.atttypid::regtype::text,
                coalesce(array_position(k.conkey, c.attnum), 0)::bigint
         FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
         LEFT JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'p'
         WHERE t.relkind IN ('r', 'p') AND pg_table_is_visible(t.oid)
           AND c.attnum > 0 AND NOT c.attisdropped AND c.attgenerated = ''"
    }

    fn find_text(&self) -> &'static str {
        "strpos"
    }

    fn clock(&self) -> Option<&'static str> {
        Some("(extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
    }
}

fn element_type(values: &[Value]) -> ArrayType {
    values.first().map_or(ArrayType::BigInt, Value::array_type)
}
