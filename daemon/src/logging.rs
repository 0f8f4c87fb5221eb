//! The daemon's log: a file a day, kept for a week.

use maverick_api::v1::Error;
use maverick_api::{Paths, Result};
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, fmt};

/// Other crates log what they send and receive, which holds prompts and tokens.
const DEFAULT_FILTER: &str = "off,maverick=info";

pub(crate) fn start(paths: &Paths, also_to_stderr: bool) -> Result<()> {
    fs_err::create_dir_all(paths.logs())?;
    let file = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(7);
    let file = file.filename_prefix("maverickd").filename_suffix("log").build(paths.logs());
    let file = file.map_err(|error| Error::failed("Cannot open the log").cause(error))?;
    tracing_subscriber::registry()
        .with(EnvFilter::try_from_env("MAVERICK_LOG").unwrap_or_else(|_| DEFAULT_FILTER.into()))
        .with(fmt::layer().with_ansi(false).with_writer(file))
        .with(also_to_stderr.then(|| fmt::layer().with_ansi(false).with_writer(std::io::stderr)))
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}
