//! An operation's entry in the OpenAPI description.

use utoipa::openapi::path::{self, OperationBuilder, Parameter, ParameterIn};
use utoipa::openapi::request_body::{RequestBody, RequestBodyBuilder};
use utoipa::openapi::{
    Content, Object, OneOfBuilder, Ref, RefOr, Required, ResponseBuilder, Schema, Type,
};
use utoipa::{IntoParams, ToSchema};

use super::{Body, Operation, OptionalBody, Query, Spec, Wait};

const JSON: &str = "application/json";

/// The named schemas that an entry refers to.
pub type Schemas = Vec<(String, RefOr<Schema>)>;

/// An [`Input`](super::Input) that can say what it takes.
pub trait Described {
    fn query() -> Option<Vec<Parameter>> {
        None
    }

    fn body(_: &mut Schemas) -> Option<RequestBody> {
        None
    }
}

impl Described for () {}

impl Described for Wait {
    fn query() -> Option<Vec<Parameter>> {
        Query::<Self>::query()
    }
}

impl<T: IntoParams> Described for Query<T> {
    fn query() -> Option<Vec<Parameter>> {
        Some(T::into_params(|| Some(ParameterIn::Query)))
    }
}

impl<T: ToSchema> Described for Body<T> {
    fn body(schemas: &mut Schemas) -> Option<RequestBody> {
        let body = RequestBodyBuilder::new().content(JSON, Content::new(Some(named::<T>(schemas))));
        Some(body.required(Some(Required::True)).build())
    }
}

impl<T: ToSchema> Described for OptionalBody<T> {
    fn body(schemas: &mut Schemas) -> Option<RequestBody> {
        let or_null = OneOfBuilder::new()
            .item(named::<T>(schemas))
            .item(Object::with_type(Type::Null));
        let content = Content::new(Some(Schema::OneOf(or_null.build())));
        Some(RequestBodyBuilder::new().content(JSON, content).build())
    }
}

/// All of it but the parameters in its path, which are the same for many routes.
pub fn describe<O>(schemas: &mut Schemas) -> path::Operation
where
    O: Operation<Input: Described, Answer: ToSchema>,
{
    let (body, answer) = (O::Input::body(schemas), named::<O::Answer>(schemas));
    entry(&O::SPEC, O::Input::query(), body, &answer)
}

/// Apart from [`describe`], which is compiled anew for each operation.
fn entry(
    spec: &Spec,
    query: Option<Vec<Parameter>>,
    body: Option<RequestBody>,
    answer: &Ref,
) -> path::Operation {
    let mut paragraphs = spec.about.splitn(2, "\n\n");
    let mut entry = OperationBuilder::new()
        .operation_id(Some(spec.name))
        .summary(paragraphs.next())
        .description(paragraphs.next())
        .parameters(query)
        .request_body(body);
    for (status, description) in spec.answers {
        let response = ResponseBuilder::new()
            .description(*description)
            .content(JSON, Content::new(Some(answer.clone())));
        entry = entry.response(status.to_string(), response);
    }
    entry.build()
}

/// Adds `T` and its parts to `schemas`, and refers to it there.
fn named<T: ToSchema>(schemas: &mut Schemas) -> Ref {
    schemas.push((T::name().into(), T::schema()));
    T::schemas(schemas);
    Ref::from_schema_name(T::name())
}
