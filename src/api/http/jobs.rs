//! Jobs: what is expected of them, and how they stand.

use std::time::Duration;

use axum::Json;
use taskbell_core::job::Job;
use taskbell_core::reach::TokenScope;
use taskbell_core::schedule::Expectation;
use utoipa_axum::routes;

use super::context::{Reply, Routes, State};
use super::extract::{Body, Path};
use crate::runtime::wire::{JobList, Pause};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_jobs))
        .routes(routes!(get_job, declare_job, forget_job))
        .routes(routes!(pause_job))
        .routes(routes!(resume_job))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct InPath {
    /// The job's name.
    name: String,
}

/// Whoever has a job's uuid can ping it.
fn as_shown(api: &State, mut job: Job) -> Job {
    job.expectation
        .uuid
        .take_if(|_| *api.scope() != TokenScope::Admin);
    job
}

/// List the jobs, those in trouble first
#[utoipa::path(get, path = "/v1/jobs", responses((status = OK, body = JobList, description = "Every job")))]
async fn list_jobs(api: State) -> Reply<JobList> {
    let jobs = api.registry.jobs().list().await?;
    let jobs = jobs.into_iter().map(|job| as_shown(&api, job)).collect();
    Ok(Json(JobList { jobs }))
}

/// Get a job, with its last 100 runs
#[utoipa::path(get, path = "/v1/jobs/{name}", params(InPath), responses((status = OK, body = Job, description = "The job")))]
async fn get_job(api: State, Path(InPath { name }): Path<InPath>) -> Reply<Job> {
    Ok(Json(as_shown(&api, api.registry.jobs().get(&name).await?)))
}

/// Say what is expected of a job, in place of what was said before
#[utoipa::path(put, path = "/v1/jobs/{name}", params(InPath), request_body = Option<Expectation>,
    responses((status = OK, body = Job, description = "The job")))]
async fn declare_job(
    api: State,
    Path(InPath { name }): Path<InPath>,
    Body(expectation): Body<Expectation>,
) -> Reply<Job> {
    Ok(Json(api.registry.jobs().declare(&name, expectation).await?))
}

/// Drop a job with its history
#[utoipa::path(delete, path = "/v1/jobs/{name}", params(InPath), responses((status = OK, body = Job, description = "The job as it was")))]
async fn forget_job(api: State, Path(InPath { name }): Path<InPath>) -> Reply<Job> {
    Ok(Json(api.registry.jobs().forget(&name).await?))
}

/// Have nobody told that a job is late or failing
#[utoipa::path(post, path = "/v1/jobs/{name}/pause", params(InPath), request_body = Option<Pause>,
    responses((status = OK, body = Job, description = "The job")))]
async fn pause_job(
    api: State,
    Path(InPath { name }): Path<InPath>,
    Body(Pause { for_ms }): Body<Pause>,
) -> Reply<Job> {
    Ok(Json(
        api.registry
            .jobs()
            .pause(&name, for_ms.map(Duration::from_millis))
            .await?,
    ))
}

/// End a job's pause
#[utoipa::path(post, path = "/v1/jobs/{name}/resume", params(InPath), responses((status = OK, body = Job, description = "The job")))]
async fn resume_job(api: State, Path(InPath { name }): Path<InPath>) -> Reply<Job> {
    Ok(Json(api.registry.jobs().resume(&name).await?))
}
