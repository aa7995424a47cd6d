//! The part of JSON Schema that the OpenAPI description uses. Any other keyword fails the test.
//!
//! It is stricter than a general validator, which allows the fields that a schema does not list.

use serde_json::Value;

/// `schema` refers to others in `document`.
pub fn validate(document: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let listed = fields_listed(document, schema, value)?;
    let mut fields = value.as_object().into_iter().flatten();
    match listed.and_then(|listed| fields.find(|(name, _)| !listed.contains(&name.as_str()))) {
        Some((name, _)) => Err(format!("the field {name} is not described")),
        None => Ok(()),
    }
}

/// Checks all but that `value` has no other fields than these. With `None`, it may have any.
fn fields_listed<'a>(
    document: &'a Value,
    schema: &'a Value,
    value: &Value,
) -> Result<Option<Vec<&'a str>>, String> {
    let mut listed: Option<Vec<_>> = None;
    let inner = |name: &str, schema, value| {
        validate(document, schema, value).map_err(|fault| format!("{name}: {fault}"))
    };
    let fields = || value.as_object().into_iter().flatten();
    for (keyword, rule) in schema.as_object().expect("a schema") {
        let rules = rule
            .as_array()
            .map_or(std::slice::from_ref(rule), Vec::as_slice);
        let mut parts = Vec::new();
        let holds = match keyword.as_str() {
            "$ref" => {
                parts.push(
                    document
                        .pointer(&rule.as_str().unwrap()[1..])
                        .expect("a known schema"),
                );
                true
            }
            "allOf" => {
                parts.extend(rules);
                true
            }
            "oneOf" => {
                let verdicts = rules
                    .iter()
                    .map(|one| (one, fields_listed(document, one, value)));
                let (fitting, others): (Vec<_>, Vec<_>) = verdicts.partition(|(_, it)| it.is_ok());
                if fitting.is_empty() {
                    let faults = others.into_iter().filter_map(|(_, it)| it.err());
                    return Err(Vec::from_iter(faults).join(", and "));
                }
                parts.extend(fitting.iter().map(|(one, _)| *one));
                parts.len() == 1
            }
            "properties" => {
                let described = rule.as_object().unwrap();
                listed
                    .get_or_insert_default()
                    .extend(described.keys().map(String::as_str));
                for (name, field) in fields().filter(|(name, _)| described.contains_key(*name)) {
                    inner(name, &rule[name], field)?;
                }
                true
            }
            "additionalProperties" if rule.is_object() => {
                fields().try_for_each(|(name, field)| inner(name, rule, field))?;
                true
            }
            "additionalProperties" => {
                fields().all(|(name, _)| rule == true || schema["properties"].get(name).is_some())
            }
            "propertyNames" => {
                fields().all(|(name, _)| validate(document, rule, &name.as_str().into()).is_ok())
            }
            "items" => {
                let mut items = value.as_array().into_iter().flatten();
                items.try_for_each(|item| inner("an item", rule, item))?;
                true
            }
            "required" => {
                !value.is_object()
                    || rules
                        .iter()
                        .all(|name| value.get(name.as_str().unwrap()).is_some())
            }
            "type" => rules
                .iter()
                .any(|name| is_of_type(value, name.as_str().unwrap())),
            "enum" => rules.contains(value),
            "minimum" => value
                .as_f64()
                .is_none_or(|number| Some(number) >= rule.as_f64()),
            "format" => {
                rule != "int32"
                    || value
                        .as_i64()
                        .is_none_or(|number| i32::try_from(number).is_ok())
            }
            "description" | "default" | "example" | "examples" => true,
            other => panic!("teach the tests what {other} means in a schema"),
        };
        if !holds {
            return Err(format!(
                "{:.200} breaks {keyword}: {rule}",
                value.to_string()
            ));
        }
        for part in parts {
            if let Some(more) = fields_listed(document, part, value)? {
                listed.get_or_insert_default().extend(more);
            }
        }
    }
    Ok(listed)
}

fn is_of_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
