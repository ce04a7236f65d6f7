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
        4096
    }

    fn push_rows(&self, sql: &mut Sql, Rows(columns): Rows) {
        let (mut names, mut selected) = (Vec::new(), Vec::new());
        for (name, mut values) in columns {
            // sea-query's arrays cannot hold NULL, so a second array says which values are real.
            if values.iter().all(Value::is_some) {
                selected.push(name.to_owned());
            } else {
                selected.push(format!("CASE WHEN has_{name} THEN {name} END AS {name}"));
                names.push(format!("has_{name}"));
                sql.bind(values.iter().map(Value::is_some).collect::<Vec<_>>());
                let nulls = values.iter_mut().filter(|value| !value.is_some());
                nulls.for_each(|null| *null = null.dummy_value());
            }
            names.push(name.to_owned());
            sql.bind(array(values));
        }
        let parameters = vec!["?"; names.len()].join(", ");
        let (names, selected) = (names.join(", "), selected.join(", "));
        sql.push(&format!("(SELECT {selected} FROM unnest({parameters}) AS u({names})) AS v"));
    }

    fn push_among(&self, sql: &mut Sql, Rows(mut columns): Rows) {
        sql.push(" = ANY(?)").bind(array(columns.swap_remove(0).1));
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

fn array(values: Vec<Value>) -> Value {
    let element = values.first().map_or(ArrayType::BigInt, Value::array_type);
    Value::Array(element, Some(Box::new(values)))
}
