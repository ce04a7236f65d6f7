pub const CURRENCY_SIGNS: [char; 4] = ['$', '€', '£', '¥'];
const CURRENCY_NAMES: &str = "AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF INR ISK JPY MXN NOK NZD \
                              PLN RON SEK SGD TRY USD ZAR Fr Ft Kč kr lei R$ Rs zł ₹ ₽ ₺ ₩";

pub fn is_currency(word: &str) -> bool {
    word.strip_prefix(CURRENCY_SIGNS) == Some("")
        || CURRENCY_NAMES.split(' ').any(|it| it.eq_ignore_ascii_case(word.trim_end_matches('.')))
}
