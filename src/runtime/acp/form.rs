//! The fields of an `elicitation/create` form as questions, and their answers as values.

use agent_client_protocol::v1::schema::{ElicitationContentValue as Content, ElicitationSchema};
use serde_json::{Value, json};
use taskbell_commands::agents::{self, Offer};
use taskbell_core::question::{NewQuestion, Question};
use taskbell_core::text::Phrase;
use taskbell_core::{Text, phrase};

/// Claude and Codex follow a choice with a field of its name and one of these endings, for an answer in one's own words.
const OWN_WORDS: [&str; 2] = ["_custom", "_note"];

pub struct Field {
    name: String,
    kind: Kind,
    schema: Value,
    is_required: bool,
    /// The field that takes an answer which is none of the offers.
    own_words: Option<String>,
    offers: Vec<Offer>,
    /// What each offer stands for.
    values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    String,
    Number,
    Integer,
    Boolean,
    Array,
}

pub fn consent(message: &str) -> NewQuestion {
    let (allow, deny) = (
        phrase!("stored-option-allow"),
        phrase!("stored-option-deny"),
    );
    NewQuestion::permission(phrase!("stored-agent-asks"), message, [allow], [deny])
}

impl Field {
    /// `None` if the form needs something that cannot be asked for.
    pub fn all_of(form: &ElicitationSchema) -> Option<Vec<Self>> {
        let mut fields: Vec<Self> = Vec::new();
        // A name sorts before its longer forms.
        for (name, schema) in &form.properties {
            let is_required = form
                .required
                .iter()
                .flatten()
                .any(|required| required == name);
            let stem = OWN_WORDS
                .iter()
                .find_map(|ending| name.strip_suffix(ending));
            let choice = (fields.iter_mut())
                .find(|field| Some(&*field.name) == stem && !field.offers.is_empty());
            match (choice, Self::new(name, json!(schema), is_required)) {
                (Some(choice), _) if !is_required => choice.own_words = Some(name.clone()),
                (_, None) if is_required => return None,
                (_, field) => fields.extend(field),
            }
        }
        Some(fields)
    }

    fn new(name: &str, schema: Value, is_required: bool) -> Option<Self> {
        let kind = serde_json::from_value(schema["type"].clone()).ok()?;
        let listing = if kind == Kind::Array {
            &schema["items"]
        } else {
            &schema
        };
        let listed = ["enum", "oneOf", "anyOf"]
            .iter()
            .find_map(|key| listing[key].as_array());
        let offer = |item: &Value| {
            let value = item.as_str().or(item["const"].as_str())?;
            let label = item["title"].as_str().unwrap_or(value).to_owned();
            let description = item["description"].as_str().map(Into::into);
            Some((Offer { label, description }, value.to_owned()))
        };
        let (offers, values): (Vec<_>, Vec<_>) =
            listed.into_iter().flatten().filter_map(offer).unzip();
        // What is said in a chat stays there.
        (schema["_meta"]["codex"]["isSecret"] != true).then(|| Self {
            name: name.into(),
            kind,
            schema,
            is_required,
            own_words: None,
            offers,
            values,
        })
    }

    pub fn question(&self, preface: Option<Text>) -> NewQuestion {
        let said = ["title", "description"].map(|key| self.schema[key].as_str());
        let name = said.iter().all(Option::is_none).then_some(&*self.name);
        let lines = name.into_iter().chain(said.into_iter().flatten());
        let text = Text::join(preface.into_iter().chain(lines.map(Text::from)), "\n");
        let mut new = match self.kind {
            Kind::Boolean => NewQuestion::confirm(text),
            kind => agents::choice(text, &self.offers, kind == Kind::Array),
        };
        new.free_text |= self.own_words.is_some();
        if !self.is_required && self.kind != Kind::Boolean {
            new.options.push(phrase!("stored-option-skip").into());
        }
        new
    }

    /// The form's entry for an answer, none if it was skipped, or what is wanted instead.
    pub fn read(&self, answered: &Question) -> Result<Option<(String, Content)>, Phrase> {
        let (text, index) = (
            answered.answer.as_deref().unwrap_or_default(),
            answered.option_index.map(usize::from),
        );
        let is_last_option = index.is_some_and(|index| index + 1 == answered.options.len());
        let value = match self.kind {
            Kind::Boolean => Content::Boolean(text == NewQuestion::YES),
            _ if is_last_option && !self.is_required => return Ok(None),
            Kind::Integer => {
                let number = text
                    .parse::<i64>()
                    .map_err(|_| phrase!("stored-wants-whole-number"))?;
                self.check_range(number as f64)
                    .map(|()| Content::Integer(number))?
            }
            Kind::Number => {
                let number = number(text)?;
                self.check_range(number).map(|()| Content::Number(number))?
            }
            Kind::String if self.offers.is_empty() => {
                self.check_size(text.chars().count(), ["minLength", "maxLength"])?;
                Content::String(text.into())
            }
            Kind::String | Kind::Array => match (self.chosen(text, index), &self.own_words) {
                (Some(values), _) if self.kind == Kind::Array => {
                    self.check_size(values.len(), ["minItems", "maxItems"])?;
                    Content::StringArray(values)
                }
                (Some(values), _) => Content::String(values.concat()),
                (None, Some(_)) if self.is_required => Content::String(text.into()),
                (None, Some(other)) => {
                    return Ok(Some((other.clone(), Content::String(text.into()))));
                }
                (None, None) => return Err(phrase!("stored-wants-choices")),
            },
        };
        Ok(Some((self.name.clone(), value)))
    }

    fn chosen(&self, text: &str, index: Option<usize>) -> Option<Vec<String>> {
        let named = |word: &str| {
            let word = word.trim().to_lowercase();
            self.offers
                .iter()
                .position(|offer| offer.label.to_lowercase() == word)
        };
        let indices = match index.or_else(|| named(text)) {
            Some(index) => vec![index],
            None if self.kind == Kind::Array => {
                text.split(',').map(named).collect::<Option<_>>()?
            }
            None => return None,
        };
        indices
            .into_iter()
            .map(|index| self.values.get(index).cloned())
            .collect()
    }

    fn check_range(&self, number: f64) -> Result<(), Phrase> {
        self.check(number, ["minimum", "maximum"], f64::NEG_INFINITY)
            .map_err(|[least, most]| phrase!("stored-wants-range", least = least, most = most))
    }

    fn check_size(&self, size: usize, keys: [&str; 2]) -> Result<(), Phrase> {
        self.check(size as f64, keys, 0.0)
            .map_err(|[least, most]| phrase!("stored-wants-size", least = least, most = most))
    }

    /// Fails with the bounds that the schema has under these keys, in words. `floor` stands in for a missing lower one.
    fn check(&self, value: f64, [least, most]: [&str; 2], floor: f64) -> Result<(), [String; 2]> {
        let least = self.schema[least].as_f64().unwrap_or(floor);
        let most = self.schema[most].as_f64().unwrap_or(f64::INFINITY);
        if (least..=most).contains(&value) {
            return Ok(());
        }
        Err([least, most].map(|bound| bound.to_string().replace("inf", "∞")))
    }
}

/// A comma is a decimal point, unless it could as well be setting off thousands.
fn number(text: &str) -> Result<f64, Phrase> {
    let number = text.replace(',', ".").parse().ok();
    let may_group = text.split_once(',').is_some_and(|(whole, rest)| {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        digits == 3 && !whole.trim_start_matches(['+', '-', '0']).is_empty()
    });
    match number.filter(|number: &f64| number.is_finite()) {
        _ if may_group => Err(phrase!("stored-wants-no-comma")),
        number => number.ok_or_else(|| phrase!("stored-wants-number")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_taken_only_if_it_has_one_reading() {
        for (text, value) in [
            ("1,5", 1.5),
            ("-0,125", -0.125),
            ("1.250", 1.25),
            ("1e3", 1e3),
        ] {
            assert_eq!(number(text), Ok(value));
        }
        for text in [
            "1,000",
            "-12,500",
            "1,000,000",
            "1,000.5",
            "1.000,5",
            "1 000",
            "1,000e2",
            "inf",
            "NaN",
        ] {
            assert!(number(text).is_err(), "{text}");
        }
    }
}
