//! Errors on the wire: a gRPC status whose details hold a `maverick.v1.Error`.

use std::fmt::Display;

use prost::Message;
use tonic::{Code, Status};

use crate::v1::{Error, ErrorKind};

const TYPE_URL: &str = "type.googleapis.com/maverick.v1.Error";

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into(), ..Self::default() }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    #[must_use]
    pub fn cause(mut self, cause: impl Display) -> Self {
        self.causes.push(cause.to_string());
        self
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// The daemon's own error, as against a failure to reach it.
    pub fn sent_with(status: &Status) -> Option<Self> {
        let details = tonic_types::pb::Status::decode(status.details()).ok()?.details;
        Self::decode(details.iter().find(|any| any.type_url == TYPE_URL)?.value.as_slice()).ok()
    }
}

impl From<Error> for Status {
    fn from(mut error: Error) -> Self {
        // Details travel in a header, and HTTP/2 limits those.
        error.causes.truncate(12);
        let room = 4_000 / (error.causes.len() + 2);
        for text in error.causes.iter_mut().chain([&mut error.message, &mut error.hint]) {
            text.truncate(text.floor_char_boundary(room));
        }
        let code = match error.kind() {
            ErrorKind::Usage => Code::InvalidArgument,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::Refused | ErrorKind::NeedsConsent => Code::PermissionDenied,
            ErrorKind::Interrupted => Code::Aborted,
            ErrorKind::Waiting | ErrorKind::Failed | ErrorKind::Unspecified => {
                Code::FailedPrecondition
            }
        };
        let details =
            vec![prost_types::Any { type_url: TYPE_URL.to_owned(), value: error.encode_to_vec() }];
        let status =
            tonic_types::pb::Status { code: code.into(), message: error.message.clone(), details };
        Self::with_details(code, error.message, status.encode_to_vec().into())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::sent_with(&status).unwrap_or_else(|| {
            Self::failed("The call to the daemon failed")
                .cause(if status.message().is_empty() {
                    status.code().description()
                } else {
                    status.message()
                })
                .hint("`maverick daemon status` and `maverick daemon logs` may say why")
        })
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kind_causes_and_hint_cross_the_wire() {
        let error =
            Error::new(ErrorKind::Refused, "No").cause("first").cause("señal\n").hint("Ask");
        let status = Status::from(error.clone());
        assert_eq!(status.code(), Code::PermissionDenied);
        assert_eq!(Error::from(status), error);
    }
}
