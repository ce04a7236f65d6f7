//! Text files as people save them: encodings, delimiters, headers, and rows that are no items.

use super::*;

cases! {
    a_file_loads_alike_however_it_was_saved @ sqlite,
    a_guessed_encoding_is_announced_and_can_be_overruled @ sqlite,
    titles_are_found_without_a_known_column_name @ sqlite,
    a_single_column_is_not_split @ sqlite,
    the_header_of_a_single_column_under_a_title_is_no_item @ sqlite,
    map_renames_keeps_and_ignores_columns @ sqlite,
    repeated_missing_and_empty_names_are_refused @ sqlite,
    ragged_rows_and_stray_quotes_are_refused @ sqlite,
    totals_are_refused_until_a_flag_settles_them @ sqlite,
    what_is_no_readable_table_is_refused @ sqlite,
    json_lines_keep_their_types_and_digits @ sqlite,
    a_header_in_doubt_is_refused @ sqlite,
    a_row_of_units_is_refused_until_a_flag_settles_it @ sqlite,
    a_first_row_of_plain_words_is_a_header_only_on_evidence @ sqlite,
    two_delimiters_that_fit_alike_are_refused @ sqlite,
}

const CLEAN: &str =
    "Reference,Supplier,Account\nA,Müller € Söhne,00123\nB,Café,12345678901234567890\n";

async fn a_file_loads_alike_however_it_was_saved(w: &World) {
    let desk = Desk::new(w).await;
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace(',', ";").replace('\n', "\r\n")),
        format!("sep=|\n{}", CLEAN.replace(',', "|")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("Reference", "UNIQUE_REFERENCE"),
        CLEAN.replace("\nB", "\n\n,,\nReference,Supplier,Account\nB"),
        format!("Invoices, March\n\n{}", CLEAN.replace(',', ";")),
    ];
    let encoded = [
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into_owned(),
    ];
    let inputs = [
        r#"{"Supplier":"Müller € Söhne","Account":"00123"}"#,
        r#"{"Supplier":"Café","Account":"12345678901234567890"}"#,
    ];
    for file in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let items = desk.load(&file, "").await;
        assert_eq!(each!(items, input), inputs, "{}", String::from_utf8_lossy(&file));
        assert_eq!(each!(items, reference), ["A", "B"]);
    }
}

async fn a_guessed_encoding_is_announced_and_can_be_overruled(w: &World) {
    let desk = Desk::new(w).await;
    let file = b"Input\n\xA35\n";
    assert_says(&desk.import(file, "").await, &["windows-1252 (a guess", "item delete --batch"]);
    desk.import(file, "--encoding windows-1250").await;
    assert_eq!(each!(desk.queue.items().await, input), ["£5", "Ł5"]);
}

async fn titles_are_found_without_a_known_column_name(w: &World) {
    let desk = Desk::new(w).await;
    let report = desk.import("Payments;;\nMarch;;\nwho;sum;tax\nA;1,5;0,3\nB;2,5;0,5\n", "").await;
    assert_says(&report, &["semicolons", "rows 1, 2."]);
    assert_eq!(desk.queue.items().await[0].input, r#"{"who":"A","sum":"1,5","tax":"0,3"}"#);
}

async fn a_single_column_is_not_split(w: &World) {
    let desk = Desk::new(w).await;
    assert_eq!(
        desk.inputs("who\n\"a, b\"\nc\n", "").await,
        [r#"{"who":"a, b"}"#, r#"{"who":"c"}"#]
    );
    let file = "Input\na;b\nc;d\n";
    desk.assert_refused(file, "", &["row 2", "--delimiter"]).await;
    assert_eq!(desk.inputs(file, "--delimiter ,").await, ["a;b", "c;d"]);
}

async fn the_header_of_a_single_column_under_a_title_is_no_item(w: &World) {
    let desk = Desk::new(w).await;
    let inputs = [r#"{"Invoice":"INV-1"}"#, r#"{"Invoice":"INV-2"}"#];
    for top in ["", "Open invoices\n\n", "Open invoices\nMarch 2031\n\n", "sep=;\n"] {
        let file = format!("{top}Invoice\nINV-1\nINV-2\n");
        assert_eq!(desk.inputs(file, "").await, inputs, "{top}");
        let file = format!("{top}Reference\nA\nB\n");
        assert_eq!(each!(desk.load(file, "").await, reference), ["A", "B"], "{top}");
    }
    for (file, rows) in [
        ("Open invoices\nInvoice\nINV-1\nINV-2\n", "row 1 or at row 2"),
        ("Open invoices\nReference\nINV-1\n", "row 1 or at row 2"),
        ("Invoices\nVoucher\nINV-1\nINV-2\n", "row 1 or at row 2"),
        ("Customers\n\nCompany\nAcme\nBolt\n", "row 1 or at row 3"),
    ] {
        desk.assert_refused(file, "", &[rows, "--header-row"]).await;
    }
}

async fn map_renames_keeps_and_ignores_columns(w: &World) {
    let desk = Desk::new(w).await;
    let file = "No,Reference,Priority,Sum,Secret,Tags,Ordering key\n7,theirs,5,1,x,\"a, b\",k\n";
    let flags = "--map no=reference --map Priority=data --map Sum=data:amount --map Secret=ignore";
    let item = desk.load(file, flags).await.remove(0);
    assert_eq!(item.input, r#"{"Reference":"theirs","Priority":"5","amount":"1"}"#);
    assert_eq!((&*item.reference, &*item.ordering_key, item.priority), ("7", "k", 200));
    assert_eq!(item.tags, ["a", "b"]);
    desk.assert_refused(file, "--map Number=reference", &[r#"no column "Number""#]).await;
}

async fn repeated_missing_and_empty_names_are_refused(w: &World) {
    let desk = Desk::new(w).await;
    desk.assert_refused("Due date,Deadline\n,2031-03-24\n", "", &["both be due_time"]).await;
    for file in ["a,a,c\n1,2,3\n", "a,,c\n1,2,3\n"] {
        desk.assert_refused(file, "", &["--map '#2=data:KEY'"]).await;
        assert_eq!(desk.inputs(file, "--map #2=data:b").await, [r#"{"a":"1","b":"2","c":"3"}"#]);
    }
    let file = "who,2031\nA,5\n";
    desk.assert_refused(file, "", &["looks like data", "--header-row"]).await;
    assert_eq!(desk.inputs(file, "--header-row 1").await, [r#"{"who":"A","2031":"5"}"#]);
}

async fn ragged_rows_and_stray_quotes_are_refused(w: &World) {
    let desk = Desk::new(w).await;
    desk.assert_refused("a,b,c\nx,1,5,\ny,2,\n", "", &["row 2: it has 4 cells"]).await;
    let short = "a,b,c\nx,1,2\ny,3\n";
    desk.assert_refused(short, "", &["row 3: it has only 2", "--allow-short-rows"]).await;
    assert_eq!(desk.inputs(short, "--allow-short-rows").await[1], r#"{"a":"y","b":"3","c":""}"#);

    // Read leniently, each of these is one sound row.
    for file in ["a,b\nx,\"open\ny,z\n", "a,b\nx,\"open\ny,\"z\"\n"] {
        desk.assert_refused(file, "", &["row 2, column 2: a quote opens"]).await;
    }
    assert_eq!(desk.inputs("a,b\n5\" nail,\"x\ny\"", "").await, [r#"{"a":"5\" nail","b":"x\ny"}"#]);
}

async fn totals_are_refused_until_a_flag_settles_them(w: &World) {
    let desk = Desk::new(w).await;
    let rows = "Supplier,City,Amount\nTotal Energies,Paris,1\nNorthwind,Oslo,2\n";
    assert_eq!(desk.load(rows, "").await.len(), 2);
    for last in [
        "Total,,3",
        ",Grand total:,3",
        "Total March,,$3",
        "Total March,EUR,3",
        "Ergebnis,,3",
        "Gesamtergebnis,,3",
        "2 invoices,Total,3",
        ",,3",
        ",,3.50 kr",
        ",EUR,3",
        "\nPrinted in March,,",
    ] {
        let file = format!("{rows}{last}\n");
        desk.assert_refused(&file, "", &["looks like a total", "--total-rows"]).await;
        assert_eq!(desk.load(&file, "--total-rows skip").await.len(), 2);
        assert_eq!(desk.load(&file, "--total-rows keep").await.len(), 3);
    }
    let footed = format!("{rows},,3\n,,\nPrinted by SAP,,\n");
    assert_eq!(desk.load(footed, "--total-rows skip").await.len(), 2);
    assert_eq!(desk.load("No,Payment,Amount\nA,Total,1\n,,5\nB,Part,2\n", "").await.len(), 3);
}

async fn what_is_no_readable_table_is_refused(w: &World) {
    let desk = Desk::new(w).await;
    let unmarked: Vec<_> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, cause) in [
        (&b""[..], "is empty"),
        (b"Reference,Amount\n", "no rows"),
        (b"\xD0\xCF\x11\xE0 an old workbook", "save it as plain .xlsx"),
        (b"PK\x03\x04 cut short", "not a whole .xlsx"),
        (b"\xEF\xBB\xBFwho\nCaf\xE9 Nord\n", "a character is damaged"),
        (b"who\nM\xC3\xBCller\nCaf\xE9 Nord\n", "row 3, column \"who\": a character is damaged"),
        (b"Name,Caf\xE9\nM\xC3\xBCller,x\n", "damaged in the header"),
        (b"Reference\n1.23457E+19\n", "cut a long number"),
        (b"Reference\n#N/A\n", "shows the error"),
        (&unmarked, "--encoding utf-16le"),
    ] {
        desk.assert_refused(file, "", &[cause]).await;
    }
    assert_eq!(desk.load(unmarked, "--encoding utf-16le").await.len(), 2);
}

async fn json_lines_keep_their_types_and_digits(w: &World) {
    let desk = Desk::new(w).await;
    let file = r#"{"reference":7,"z":12345678901234567890.10,"a":{"b":[null]},"tags":["x, y"]}

{"due date":null,"text":" é\n","z":null}"#;
    let items = desk.load(file, "").await;
    let inputs =
        [r#"{"z":12345678901234567890.10,"a":{"b":[null]}}"#, r#"{"z":null,"text":" é\n"}"#];
    assert_eq!(each!(items, input), inputs);
    assert_eq!((&*items[0].reference, &*items[0].tags[0]), ("7", "x, y"));
    assert_eq!(desk.inputs(r#"{"input":{"n": 1},"name":"x"}"#, "").await, [r#"{"n": 1}"#]);

    desk.assert_refused("{\"a\":1}\n\n{\"a\":", "", &["row 3: each line must be"]).await;
    desk.assert_refused(r#"{"a":1,"a":2}"#, "", &[r#"row 1, column "a""#, "twice"]).await;
}

async fn a_header_in_doubt_is_refused(w: &World) {
    let desk = Desk::new(w).await;
    let tickets = "Ticket,Topic,\nA,Billing,\nB,Billing,\nC,Status,urgent\nD,Billing,\n";
    desk.assert_refused(tickets, "", &["row 1 or at row 4", "--header-row"]).await;
    assert_eq!(desk.load(tickets, "--header-row 1 --map #3=ignore").await.len(), 4);

    for file in ["INV-1,Northwind\nINV-20,Acme\n", "Northwind,High\nAcme,Low\n"] {
        desk.assert_refused(file, "", &["row 1 looks like data", "--header-row"]).await;
    }
    for title in ["Company:,Acme Ltd", "Report,Open invoices", "Name,Acme Ltd"] {
        let file = format!("{title}\n\nInvoice,Amount\nA,10\n");
        desk.assert_refused(&file, "", &["row 1", "--header-row"]).await;
        assert_eq!(desk.inputs(file, "--header-row 3").await, [r#"{"Invoice":"A","Amount":"10"}"#]);
    }
    for plain in [
        "Company:,Acme Ltd\nReference,Amount\nA,10\nB,20\n",
        "Company,Acme Ltd\n\nReference,City,Amount\nA,Oslo,10\nB,Rome,20\n",
        "Supplier,Amount\n\nNorthwind,10\n\nAcme,20\n",
        "Line 1,Q1,High\n5 Main St,10,7\nPier 2,20,8\n",
    ] {
        assert_eq!(desk.load(plain, "").await.len(), 2, "{plain}");
    }
}

async fn a_row_of_units_is_refused_until_a_flag_settles_it(w: &World) {
    let desk = Desk::new(w).await;
    let file = |first| format!("Supplier,Amount,Weight\n{first}\nAcme,10,2.5\nBolt,20 EUR,\n");
    for units in [",,$", ",EUR,kg", "name,(EUR),[kg]", ",in 1000 EUR,t/h", ",net,gross", ",,m3"] {
        let refusal = ["row 2: it looks like the columns' units", "--units-row"];
        desk.assert_refused(file(units), "", &refusal).await;
        desk.assert_refused(file(units), "--header-row 1", &refusal).await;
        assert_eq!(desk.load(file(units), "--units-row skip").await.len(), 2);
        assert_eq!(desk.load(file(units), "--units-row keep").await.len(), 3);
    }
    for item in ["Cork,n/a,n/a", "Cork,,", ",5,kg", "Cork,5 EUR,3 kg", "EUR,1,2"] {
        assert_eq!(desk.load(file(item), "").await.len(), 3, "{item}");
    }
    let currencies = "Reference,Currency,Unit\n,EUR,kg\nB,USD,t\n";
    assert_eq!(desk.load(currencies, "").await.len(), 2);
}

async fn a_first_row_of_plain_words_is_a_header_only_on_evidence(w: &World) {
    let desk = Desk::new(w).await;
    let bare = "Northwind,Oslo\nAcme,Rome\n";
    desk.assert_refused(bare, "", &["whether row 1 names", "--header-row 1", "--header-row 0"])
        .await;
    for headless in [
        "Northwind\nAcme\n",
        "Ann Lee,Employee,Oslo\nBob Ray,Contractor,Rome\n",
        "Ann Lee,Office Manager\nBob Ray,Clerk\n",
        "Northwind,Invoice\nAcme,Credit note\n",
        "jsmith,Finance\nb.ray,Sales\n",
    ] {
        desk.assert_refused(headless, "", &["whether row 1 names"]).await;
    }
    desk.assert_refused("Customer,Oslo\nSupplier,Oslo\n", "", &["row 1 looks like data"]).await;
    desk.assert_refused(bare, "--header-row 0 --map #1=reference", &["--map '#2=data:KEY'"]).await;
    let items = desk.load(bare, "--header-row 0 --map #1=reference --map #2=data:city").await;
    assert_eq!(each!(items, reference), ["Northwind", "Acme"]);
    assert_eq!(each!(items, input), [r#"{"city":"Oslo"}"#, r#"{"city":"Rome"}"#]);
    assert_eq!(
        desk.inputs(bare, "--header-row 1").await,
        [r#"{"Northwind":"Acme","Oslo":"Rome"}"#]
    );

    for headed in [
        "Customer name,Harbour\nAcme,Rome\n",
        "Lieferant,Hafen\nAcme,Rom\n",
        "Customers\nAcme\n",
        "Companies\nAcme\n",
        "Full Name (as on passport):\nAnn Lee\n",
        "Staff member,Shift\nAnn Lee,Early\n",
        "Shift,Manager,Office\nEarly,Ann Lee,Oslo\n",
        "Shift,JobTitle\nEarly,Clerk\n",
        "Shift,Family name\nEarly,Lee\n",
        "Фамилия,Отдел\nИванов,Склад\n",
        "Shipper,Berth\nAcme,Pier 2\n",
        "Shipper,Reach\nAcme,ann@example.com\n",
        "shipper,home_port\nAcme,Rome\n",
    ] {
        assert_eq!(desk.load(headed, "").await.len(), 1, "{headed}");
    }
    let described = Desk::with_schema(w, serde_json::json!({"properties": {"shipper": {}}})).await;
    assert_eq!(described.inputs("Shipper\nAcme\n", "").await, [r#"{"shipper":"Acme"}"#]);
}

async fn two_delimiters_that_fit_alike_are_refused(w: &World) {
    let desk = Desk::new(w).await;
    let file = "Ort, Land;Betrag, EUR\nBonn, DE;1,50\n";
    desk.assert_refused(file, "", &["commas and semicolons", "--delimiter"]).await;
    let input = r#"{"Ort, Land":"Bonn, DE","Betrag, EUR":"1,50"}"#;
    assert_eq!(desk.inputs(file, "--delimiter ;").await, [input]);
}
