//! What the OpenAPI document says of every route alike.

use taskbell_core::flow::FlowAction;
use utoipa::OpenApi;
use utoipa::openapi::schema::SchemaType;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, Ref, ResponseBuilder, Type};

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
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("bearer", bearer);
    // An optional field is exactly one of its type and null, so the type must not take null too.
    let not_null = [
        Type::Object,
        Type::Array,
        Type::String,
        Type::Number,
        Type::Boolean,
    ];
    let any = ObjectBuilder::new()
        .schema_type(SchemaType::from_iter(not_null))
        .description(Some("Any JSON of the caller's own"));
    components.schemas.insert("Json".into(), any.into());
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
