//! What large files cost the daemon on their way in and out.

use reqwest::Method;
use serde_json::json;
use taskbell_loopback::{Platform, Server};

use crate::goal;
use crate::support::{Answer, Api, Home};

pub async fn measure() {
    for platform in Platform::ALL {
        let server = Server::start(platform);
        let (home, dm) = (Home::on(&server, ""), server.dm(0));
        let daemon = crate::serve(&home);
        let (api, process) = (
            Api::of(&home),
            procfs::process::Process::new(daemon.pid().as_raw()).unwrap(),
        );
        let task = api
            .create(json!({ "runtime": "cli", "requesterOrigin": { "to": dm.target() } }))
            .await;
        api.succeed(&task, "done").await;
        server.wait_for_total(1).await;
        let before = process.status().unwrap().vmrss.unwrap();

        let put = |number| {
            api.request(Method::PUT, &format!("{task}/files/{number}.bin"))
                .body(vec![7; 10 << 20])
        };
        for answer in futures_util::future::join_all((0..10).map(put).map(Answer::to)).await {
            answer.ok();
        }
        server.wait_for_total(11).await;
        let rise = process.status().unwrap().vmhwm.unwrap() - before;
        let measure = format!(
            "ten files of 10 MiB at once, to {}: the peak's rise, MB",
            platform.name()
        );
        goal::at_most(&measure, rise as f64 * 1024e-6, 15.0);
    }
}
