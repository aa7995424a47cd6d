//! Jobs: what is expected of them, and how they stand.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskbell_core::job::Job;
use taskbell_core::schedule::Expectation;
use taskbell_core::{Registry, Result};

use super::Method::{Delete, Get, Post, Put};
use super::{Operation, OptionalBody, Scope, Spec};

#[cfg(feature = "openapi")]
pub(super) fn serve(server: &mut impl super::Server) {
    server.serve::<ListJobs>();
    server.serve::<GetJob>();
    server.serve::<DeclareJob>();
    server.serve::<ForgetJob>();
    server.serve::<PauseJob>();
    server.serve::<ResumeJob>();
}

pub struct ListJobs;

impl Operation for ListJobs {
    const SPEC: Spec = Spec {
        name: "list_jobs",
        about: "List the jobs, those in trouble first",
        route: (Get, "/v1/jobs"),
        scopes: &[Scope::Read],
        answers: &[(200, "Every job")],
    };
    type Path = ();
    type Input = ();
    type Answer = JobList;

    async fn run(registry: &Registry, (): (), (): ()) -> Result<JobList> {
        let jobs = registry.jobs().list().await?;
        Ok(JobList { jobs })
    }

    fn withhold(list: &mut JobList) {
        list.jobs.iter_mut().for_each(GetJob::withhold);
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobList {
    pub jobs: Vec<Job>,
}

pub struct GetJob;

impl Operation for GetJob {
    const SPEC: Spec = Spec {
        name: "get_job",
        about: "Get a job, with its last 100 runs",
        route: (Get, "/v1/jobs/{name}"),
        scopes: &[Scope::Read],
        answers: &[(200, "The job")],
    };
    type Path = String;
    type Input = ();
    type Answer = Job;

    async fn run(registry: &Registry, name: String, (): ()) -> Result<Job> {
        registry.jobs().get(&name).await
    }

    /// Whoever has a job's uuid can ping it.
    fn withhold(job: &mut Job) {
        job.expectation.uuid = None;
    }
}

pub struct DeclareJob;

impl Operation for DeclareJob {
    const SPEC: Spec = Spec {
        name: "declare_job",
        about: "Say what is expected of a job, in place of what was said before",
        route: (Put, "/v1/jobs/{name}"),
        scopes: Scope::ADMIN_ONLY,
        answers: &[(200, "The job")],
    };
    type Path = String;
    type Input = OptionalBody<Expectation>;
    type Answer = Job;

    async fn run(
        registry: &Registry,
        name: String,
        OptionalBody(expectation): Self::Input,
    ) -> Result<Job> {
        registry.jobs().declare(&name, expectation).await
    }
}

pub struct ForgetJob;

impl Operation for ForgetJob {
    const SPEC: Spec = Spec {
        name: "forget_job",
        about: "Drop a job with its history",
        route: (Delete, "/v1/jobs/{name}"),
        scopes: Scope::ADMIN_ONLY,
        answers: &[(200, "The job as it was")],
    };
    type Path = String;
    type Input = ();
    type Answer = Job;

    async fn run(registry: &Registry, name: String, (): ()) -> Result<Job> {
        registry.jobs().forget(&name).await
    }
}

pub struct PauseJob;

impl Operation for PauseJob {
    const SPEC: Spec = Spec {
        name: "pause_job",
        about: "Have nobody told that a job is late or failing",
        route: (Post, "/v1/jobs/{name}/pause"),
        scopes: Scope::ADMIN_ONLY,
        answers: &[(200, "The job")],
    };
    type Path = String;
    type Input = OptionalBody<Pause>;
    type Answer = Job;

    async fn run(
        registry: &Registry,
        name: String,
        OptionalBody(pause): Self::Input,
    ) -> Result<Job> {
        let length = pause.for_ms.map(Duration::from_millis);
        registry.jobs().pause(&name, length).await
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pause {
    /// How long it lasts; until it is resumed unless given.
    pub for_ms: Option<u64>,
}

pub struct ResumeJob;

impl Operation for ResumeJob {
    const SPEC: Spec = Spec {
        name: "resume_job",
        about: "End a job's pause",
        route: (Post, "/v1/jobs/{name}/resume"),
        scopes: Scope::ADMIN_ONLY,
        answers: &[(200, "The job")],
    };
    type Path = String;
    type Input = ();
    type Answer = Job;

    async fn run(registry: &Registry, name: String, (): ()) -> Result<Job> {
        registry.jobs().resume(&name).await
    }
}
