/// Runs each `async fn(Server)` as a test on every platform.
macro_rules! on_every_platform {
    ($($test:ident),+ $(,)?) => {
        $crate::support::on_every_platform!(@on telegram Telegram: $($test)+);
        $crate::support::on_every_platform!(@on discord Discord: $($test)+);
        $crate::support::on_every_platform!(@on slack Slack: $($test)+);
        $crate::support::on_every_platform!(@on matrix Matrix: $($test)+);
    };
    (@on $module:ident $platform:ident: $($test:ident)+) => {
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                super::$test(taskbell_loopback::Server::start(taskbell_loopback::Platform::$platform)).await;
            })+
        }
    };
}

pub(crate) use on_every_platform;
