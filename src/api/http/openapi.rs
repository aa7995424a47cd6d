//! What the OpenAPI document says of every route alike.

use taskbell_core::flow::FlowAction;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};

use crate::runtime::wire::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(info(title = "taskbell"), security(("bearer" = [])), components(schemas(Problem, FlowAction)))]
struct Frame;

/// A body that is a file's own bytes.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(());

pub fn completed(routes: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let mut document = Frame::openapi().merge_from(routes);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("bearer", bearer);
    let refusal = ResponseBuilder::new()
        .description("Why the request was refused")
        .content(
            problem::MEDIA_TYPE,
            Content::new(Some(Ref::from_schema_name("Problem"))),
        )
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            let answers = &mut operation.responses.responses;
            (answers.entry("default".into())).or_insert_with(|| refusal.clone().into());
        }
    }
    document
}
