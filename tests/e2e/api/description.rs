//! Every test's requests and answers are held to `/openapi.json`. These show that a wrong description would fail them.

use serde_json::{Value, json};

use super::start;
use crate::support::{Description, Exchange, Home};

#[tokio::test]
async fn the_check_passes_the_true_description_and_finds_each_kind_of_lie() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let document = api.get("/openapi.json").await.ok();
    let new = json!({ "runtime": "cli", "task": "x", "requesterUserId": 7, "metadata": null });
    let created = api.post("/v1/tasks", new.clone()).await.body.to_string();
    let listed = api.get("/v1/tasks?limit=1").await.ok().to_string();
    let exchanges = [
        Exchange {
            method: "POST".into(),
            request: new.to_string().into(),
            status: 201,
            ..Exchange::answer_to_get("/v1/tasks", "application/json", &created)
        },
        Exchange::answer_to_get("/v1/tasks?limit=1", "application/json", &listed),
    ];
    let check = |document: Value| {
        let description = Description(document);
        exchanges.iter().try_for_each(|it| description.check(it))
    };
    check(document.clone()).unwrap();

    let (schemas, route) = ("/components/schemas", "/paths/~1v1~1tasks");
    for (place, key, lie, fault) in [
        (
            format!("{schemas}/RuntimeKind"),
            "enum",
            Some(json!(["Cli"])),
            "Cli",
        ),
        (
            format!("{schemas}/Timestamp"),
            "type",
            Some(json!("string")),
            "createdAt",
        ),
        (
            format!("{schemas}/Task"),
            "required",
            Some(json!(["colour"])),
            "colour",
        ),
        (
            format!("{schemas}/Phase/properties"),
            "status",
            None,
            "status",
        ),
        (
            format!("{schemas}/NewTask/properties"),
            "requesterUserId",
            Some(json!({ "type": "string" })),
            "requesterUserId",
        ),
        (
            format!("{route}/post/responses"),
            "201",
            None,
            "never answers 201",
        ),
        (
            format!("{route}/get"),
            "parameters",
            None,
            "no parameter limit",
        ),
        (route.into(), "get", None, "no such operation"),
    ] {
        let mut wrong = document.clone();
        let members = wrong.pointer_mut(&place).unwrap().as_object_mut().unwrap();
        match lie {
            Some(lie) => members.insert(key.into(), lie),
            None => members.remove(key),
        };
        let found = check(wrong).unwrap_err();
        assert!(found.contains(fault), "{place}/{key}: {found}");
    }
}

#[tokio::test]
async fn a_generated_client_gets_real_enum_values_typed_buttons_and_binary_files() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let document = api.get("/openapi.json").await.ok();
    let schemas = &document["components"]["schemas"];
    for (name, schema) in schemas.as_object().unwrap() {
        for value in schema["enum"].as_array().into_iter().flatten() {
            assert!(!value.to_string().contains(char::is_uppercase), "{name}");
        }
    }
    let button = &schemas["ChatAnswer"]["properties"]["buttons"]["items"]["items"];
    assert_eq!(button["$ref"], "#/components/schemas/Button");
    let upload = &document["paths"]["/v1/tasks/{lookup}/files/{name}"]["put"]["requestBody"];
    let upload = &upload["content"]["application/octet-stream"]["schema"];
    assert!(upload["type"] == "string" && upload["format"] == "binary");
    for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}

#[tokio::test]
async fn a_body_that_is_described_as_optional_may_be_null() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    home.ok(&["jobs", "expect", "backup", "1d"]);
    let paused = api.post("/v1/jobs/backup/pause", Value::Null).await.ok();
    assert_eq!(paused["state"], "paused");
}
