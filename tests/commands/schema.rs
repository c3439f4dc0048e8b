//! The schema is strict. Every suite holds the lines that it provokes to it; this shows that that means something.

use serde_json::{Value, json};

use crate::common::{SCHEMA, Sandbox};

fn schema() -> Value {
    serde_json::from_str(SCHEMA).unwrap()
}

/// The definitions that are whole lines.
fn kinds(schema: &Value) -> Vec<&Value> {
    let references = schema["oneOf"].as_array().unwrap().iter().map(|kind| kind["$ref"].as_str().unwrap());
    references.map(|reference| schema.pointer(&reference[1..]).unwrap()).collect()
}

/// The least that `definition` asks for or, with `optional`, the most that it allows.
fn example(schema: &Value, definition: &Value, optional: bool) -> Value {
    let inner = |definition: &Value| example(schema, definition, optional);
    let required = |name: &str| definition["required"].as_array().unwrap().contains(&json!(name));
    if let Some(value) = definition.get("const").or(definition["enum"].get(0)) {
        return value.clone();
    }
    match (definition["$ref"].as_str(), definition["type"].as_str()) {
        (Some(reference), _) => inner(schema.pointer(&reference[1..]).unwrap()),
        (_, Some("object")) => {
            let fields = definition["properties"].as_object().into_iter().flatten();
            fields
                .filter(|(name, _)| optional || required(name))
                .map(|(name, field)| (name, inner(field)))
                .collect()
        }
        (_, Some("array")) => definition.get("items").map(inner).into_iter().collect(),
        (_, Some("string")) => json!("a".repeat(40)),
        (_, Some("boolean")) => json!(true),
        _ => json!(1),
    }
}

#[test]
fn the_command_prints_the_file_on_one_line() {
    let printed = Sandbox::new().run("schema").ok().one();
    assert_eq!(printed, schema());
    jsonschema::meta::validate(&printed).unwrap();
}

/// `oneOf` makes a line that matches two definitions invalid, so each definition must be good for its own lines.
#[test]
fn each_kind_of_line_matches_exactly_one_definition_and_takes_no_other_field() {
    let schema = schema();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let whole_lines = schema["$defs"].as_object().unwrap().values().filter(|kind| kind["type"] == "object");
    assert_eq!(kinds(&schema).len(), whole_lines.count());
    for kind in kinds(&schema) {
        for optional in [false, true] {
            let line = example(&schema, kind, optional);
            assert!(validator.is_valid(&line), "{line}");
            for inner in ["", "/replaced", "/slots/0", "/basis"] {
                let mut line = line.clone();
                if let Some(object) = line.pointer_mut(inner) {
                    object["extra"] = json!(1);
                    assert!(!validator.is_valid(&line), "{line}");
                }
            }
        }
    }
}

#[test]
fn wrong_values_are_not_lines() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let good = Sandbox::new().run("claim --job a --holder h ./ .a a./..b/").ok().one();
    let wrong = json!({
        "event": ["claim", null], "job": ["", "-a", "a b", 1], "holder": ["", "a\nb"], "note": ["", null],
        "claimed": [-1, 1.5, "1"], "record": ["abc"], "fence": [0], "shared": [false], "replaced": [{}],
        "paths": [[], "a", ["/a"], ["a//b"], ["./a"], ["a/."], ["../a"], ["a/../b"], ["."]],
    });
    for (field, values) in wrong.as_object().unwrap() {
        for value in values.as_array().unwrap() {
            let mut line = good.clone();
            line[field] = value.clone();
            assert!(!validator.is_valid(&line), "{line}");
        }
    }
    for field in good.as_object().unwrap().keys() {
        let mut line = good.clone();
        line.as_object_mut().unwrap().remove(field);
        assert!(!validator.is_valid(&line), "{line}");
    }
}
