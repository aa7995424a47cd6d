//! Uploads: an address is asked for, the bytes go there, and the file is then shared.

use serde_json::{Value, json};

use super::message_id;
use crate::world::{Content, World, items, text_in};
use crate::{Call, Upload};

/// A file that has an address, and perhaps its bytes.
pub(super) struct Pending {
    file: Upload,
    length: usize,
}

pub(super) fn begin(world: &mut World, call: &Call) -> Result<Value, &'static str> {
    // This method takes a form and no JSON, and so its numbers are text.
    let length = text_in(&call.body["length"])
        .parse()
        .or(Err("invalid_arguments"))?;
    let name = call.body["filename"]
        .as_str()
        .ok_or("invalid_arguments")?
        .into();
    let (id, file) = (
        format!("F{}", world.number()),
        Upload {
            name,
            ..Upload::default()
        },
    );
    world
        .slack
        .files
        .insert(id.clone(), Pending { file, length });
    Ok(json!({ "upload_url": format!("{}/upload/{id}", world.response_origin), "file_id": id }))
}

pub(super) fn receive(world: &mut World, call: &Call) -> Result<Value, &'static str> {
    let pending = world
        .slack
        .files
        .get_mut(&call.ids[0])
        .ok_or("file_not_found")?;
    pending.file.bytes = call.upload.clone().unwrap_or_default().bytes;
    Ok(json!({}))
}

pub(super) fn share(world: &mut World, bot: usize, call: &Call) -> Result<Value, &'static str> {
    let chat = call.chat.as_ref().ok_or("invalid_channel")?;
    let [shared] = items(&call.body["files"]) else {
        return Err("invalid_arguments");
    };
    let pending = world.slack.files.remove(text_in(&shared["id"]));
    let Pending { mut file, .. } =
        (pending.filter(|it| it.file.bytes.len() == it.length)).ok_or("file_not_found")?;
    file.is_image = file.png_size().is_some();
    let content = Content {
        text: text_in(&shared["title"]).into(),
        ..Content::default()
    };
    let id = message_id(&chat.id, text_in(&shared["id"]));
    world.post(id, chat, bot, content, &call.body).file = Some(file);
    Ok(json!({ "files": [shared] }))
}
