//! One contract, which every adapter keeps against its platform's loopback server, and what is peculiar to each.

#![allow(
    clippy::unwrap_used,
    reason = "the helpers of tests may panic as tests do"
)]

/// Runs each of these `async fn(Platform)` as a test on every platform.
macro_rules! on_every_platform {
    ($($test:ident),+ $(,)?) => {
        on_every_platform!(@on telegram Telegram $($test)+);
        on_every_platform!(@on discord Discord $($test)+);
        on_every_platform!(@on slack Slack $($test)+);
        on_every_platform!(@on matrix Matrix $($test)+);
    };
    (@on $module:ident $platform:ident $($test:ident)+) => {
        mod $module {
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test(taskbell_loopback::Platform::$platform).await;
                }
            )+
        }
    };
}

/// Runs each of these through a host that sends to Telegram, too.
macro_rules! and_through_a_host {
    ($($test:ident),+ $(,)?) => {
        mod hosted {
            $(
                #[tokio::test]
                async fn $test() {
                    crate::hosted::IS_HOSTED.set(true);
                    super::$test(taskbell_loopback::Platform::Telegram).await;
                }
            )+
        }
    };
}

mod addressing;
mod blemishes;
mod console;
mod discord;
mod embedding;
mod failures;
mod farewells;
mod files;
mod forms;
mod gallery;
mod hosted;
mod loopback;
mod markdown;
mod matrix;
mod receiving;
mod reconnecting;
mod rendering;
mod rig;
mod sending;
mod slack;
mod telegram;
mod tls;
