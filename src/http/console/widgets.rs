//! A form's fields: each with its label, what was typed, and any refusal beside it.

use maud::{Markup, html};

use super::{
    form::{Form, memory_of, queried_of},
    paths,
    show::sentence,
};

pub struct Field<'a> {
    form: &'a Form,
    name: &'a str,
    label: &'a str,
    hint: &'a str,
    placeholder: Option<&'a str>,
}

impl Form {
    pub fn field<'a>(&'a self, name: &'a str, label: &'a str) -> Field<'a> {
        Field { form: self, name, label, hint: "", placeholder: None }
    }

    /// The refusal that belongs to no field.
    pub fn alert(&self) -> Markup {
        html! {
            @if let Some(problem) = self.fault("") { p.alert role="alert" { (sentence(problem)) } }
        }
    }

    /// Carries the values with such names on to the next request.
    pub fn hidden(&self, carries: impl Fn(&str) -> bool) -> Markup {
        html! {
            @for (name, value) in self.values.iter().filter(|(name, _)| carries(name)) {
                input type="hidden" name=(name) value=(value);
            }
        }
    }
}

pub fn id_of(name: &str) -> String {
    format!("field-{}", paths::encode(name))
}

impl<'a> Field<'a> {
    pub fn hint(self, hint: &'a str) -> Self {
        Self { hint, ..self }
    }

    pub fn placeholder(self, text: &'a str) -> Self {
        Self { placeholder: Some(text).filter(|text| !text.is_empty()), ..self }
    }

    pub fn text(self) -> Markup {
        self.input("text", Some(self.value()), "off")
    }

    /// It is never sent back.
    pub fn secret(self) -> Markup {
        self.input("password", None, "current-password")
    }

    pub fn tick(self) -> Markup {
        let control = self.input("checkbox", Some("true"), "off");
        html! { .tick { (control) } }
    }

    pub fn lines(self, least: usize) -> Markup {
        let rows = (self.value().lines().count() + 1).clamp(least, least.max(24));
        self.around(html! {
            // A browser drops the first line end, which must not be the value's own.
            textarea id=(self.id()) name=(self.name) rows=(rows) spellcheck="false"
                placeholder=[self.placeholder] aria-invalid=[self.invalid()]
                aria-describedby=[self.note()] autofocus[self.is_first_fault()]
                { "\n" (self.value()) }
        })
    }

    /// Of values and their labels. A value from a URL that is not among them is kept.
    pub fn choice<V: AsRef<str>, L: AsRef<str>>(
        self,
        options: impl IntoIterator<Item = (V, L)>,
    ) -> Markup {
        let (options, given) = (Vec::from_iter(options), self.value());
        let is_listed = given.is_empty() || options.iter().any(|(it, _)| it.as_ref() == given);
        self.around(html! {
            select id=(self.id()) name=(self.name) aria-invalid=[self.invalid()]
                aria-describedby=[self.note()] autofocus[self.is_first_fault()] {
                @for (value, label) in &options {
                    @let value = value.as_ref();
                    option value=(value) selected[value == given] { (label.as_ref()) }
                }
                @if !is_listed { option value=(given) selected { (given) } }
            }
        })
    }

    fn input(&self, kind: &str, value: Option<&str>, autocomplete: &str) -> Markup {
        let is_tick = kind == "checkbox";
        self.around(html! {
            input id=(self.id()) type=(kind) name=(self.name) value=[value]
                checked[is_tick && self.form.has(self.name)] placeholder=[self.placeholder]
                autocomplete=[(!is_tick).then_some(autocomplete)] spellcheck="false"
                aria-invalid=[self.invalid()] aria-describedby=[self.note()]
                autofocus[self.is_first_fault()];
        })
    }

    fn around(&self, control: Markup) -> Markup {
        let companions = [memory_of(self.name), queried_of(self.name)];
        html! {
            .field {
                label for=(self.id()) { (self.label) }
                (control)
                @if let Some(id) = self.note() {
                    .note id=(id) {
                        @if let Some(problem) = self.fault() { p.fault { (sentence(problem)) } }
                        @if !self.hint.is_empty() { p { (self.hint) } }
                    }
                }
                (self.form.hidden(|name| companions.iter().any(|own| own == name)))
            }
        }
    }

    fn id(&self) -> String {
        id_of(self.name)
    }

    fn value(&self) -> &str {
        self.form.get(self.name)
    }

    fn fault(&self) -> Option<&str> {
        self.form.fault(self.name)
    }

    fn invalid(&self) -> Option<&str> {
        self.fault().map(|_| "true")
    }

    fn is_first_fault(&self) -> bool {
        self.form.faults().next().is_some_and(|(name, _)| name == self.name)
    }

    fn note(&self) -> Option<String> {
        (self.fault().is_some() || !self.hint.is_empty()).then(|| format!("note-{}", self.id()))
    }
}
