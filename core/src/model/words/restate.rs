//! Knowing a stored sentence again by its English, as gettext does. This only ever chooses words.

use std::sync::LazyLock;

use fluent_syntax::ast::{Expression, InlineExpression, Pattern, PatternElement};

use super::catalogue::{ENGLISH, messages};
use super::phrase::{Argument, Phrase};

const STORED: &str = "stored-";

/// One way in which a sentence can come out: its opening words, then each argument with the words after it.
#[derive(Clone, Default)]
struct Form {
    opening: String,
    gaps: Vec<(&'static str, String)>,
}

/// Those with the most words of their own come first, since they are the surest match.
static FORMS: LazyLock<Vec<(&str, Form)>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for (key, pattern) in messages(ENGLISH.source) {
        if key.starts_with(STORED) {
            all.extend(
                forms(Form::default(), &pattern)
                    .into_iter()
                    .map(|form| (key, form)),
            );
        }
    }
    all.sort_by_key(|(_, form)| std::cmp::Reverse(form.words()));
    all
});

/// The phrase that `line` is the English of. Its arguments may be such sentences too, and go through `inner`.
pub(super) fn recognise(
    line: &str,
    families: &[&str],
    inner: impl Fn(&str) -> String,
) -> Option<Phrase> {
    let (key, values) = FORMS
        .iter()
        .filter(|(key, _)| {
            families
                .iter()
                .any(|it| key[STORED.len()..].starts_with(it))
        })
        .find_map(|(key, form)| Some((key, form.read(line)?)))?;
    let arguments = values
        .into_iter()
        .map(|(name, value)| match value.parse::<i32>() {
            Ok(number) if number.to_string() == value => (name, number.into()),
            _ => (name, Argument::Text(inner(value))),
        });
    Some(Phrase {
        key,
        arguments: arguments.collect(),
    })
}

/// Each way in which `pattern` can go on from `start`.
fn forms(start: Form, pattern: &Pattern<&'static str>) -> Vec<Form> {
    let mut all = vec![start];
    for element in &pattern.elements {
        let go_on = |mut form: Form| {
            match element {
                PatternElement::TextElement { value } => form.end().push_str(value),
                PatternElement::Placeable { expression } => match expression {
                    Expression::Inline(InlineExpression::VariableReference { id }) => {
                        form.gaps.push((id.name, String::new()))
                    }
                    Expression::Inline(_) => return Vec::new(),
                    Expression::Select { variants, .. } => {
                        let each = variants
                            .iter()
                            .map(|variant| forms(form.clone(), &variant.value));
                        return each.flatten().collect();
                    }
                },
            }
            vec![form]
        };
        all = all.into_iter().flat_map(go_on).collect();
    }
    all
}

impl Form {
    fn end(&mut self) -> &mut String {
        self.gaps
            .last_mut()
            .map_or(&mut self.opening, |(_, after)| after)
    }

    fn words(&self) -> usize {
        self.opening.len()
            + self
                .gaps
                .iter()
                .map(|(_, after)| after.len())
                .sum::<usize>()
    }

    fn read<'a>(&self, line: &'a str) -> Option<Vec<(&'static str, &'a str)>> {
        let (mut rest, mut values) = (line.strip_prefix(&self.opening)?, Vec::new());
        for (index, (name, after)) in self.gaps.iter().enumerate() {
            let value;
            (value, rest) = if index + 1 == self.gaps.len() {
                (rest.strip_suffix(after)?, "")
            } else {
                rest.split_once(after)?
            };
            values.push((*name, value));
        }
        (rest.is_empty() && self.words() > 0).then_some(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Words;

    /// This fails for a sentence that chooses its form by an argument which it does not show.
    #[test]
    fn every_stored_sentence_is_known_again_and_can_be_said_in_polish() {
        let polish = Words::of("pl").unwrap();
        for (key, form) in FORMS.iter() {
            let gaps = form.gaps.iter().map(|(_, after)| format!("7{after}"));
            let line = form.opening.clone() + &gaps.collect::<String>();
            assert_eq!(recognise(&line, &[""], str::to_owned).unwrap().key, *key);
            assert_ne!(polish.restate(&line), line);
        }
    }
}
