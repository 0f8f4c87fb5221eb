//! Events and reports.

use maverick_api::v1::{self, event, flight_report, job_result, watch_response};
use maverick_core::job::{Brief, Ending, FlightReport, RefuelReport, Report};
use maverick_core::ledger::{Entry, Event};
use maverick_core::{Error, plan};

use super::{ToWire, all, or_empty, strings};

/// An entry as a job's watcher gets it.
pub(crate) struct Watched(pub(crate) Entry);

impl ToWire for Watched {
    type Wire = v1::WatchResponse;

    fn to_wire(self) -> v1::WatchResponse {
        let item = match self.0.event {
            Event::JobEnded { ending } => watch_response::Item::Result(ending.to_wire()),
            _ => watch_response::Item::Event(self.0.to_wire()),
        };
        v1::WatchResponse { item: Some(item) }
    }
}

impl ToWire for Entry {
    type Wire = v1::Event;

    fn to_wire(self) -> v1::Event {
        v1::Event {
            seq: self.seq,
            at: self.at.to_string(),
            task: or_empty(self.subject.task),
            bead: or_empty(self.subject.bead),
            kind: self.event.kind().to_owned(),
            text: self.event.line(),
            detail: match self.event {
                Event::Step { step, round, title } => {
                    Some(event::Detail::Step(event::Step { name: step, round, title }))
                }
                Event::Tally { merged, total } => Some(event::Detail::Tally(event::Tally {
                    merged: merged as u64,
                    total: total as u64,
                })),
                Event::RunStarted(run) => Some(event::Detail::RunStarted(event::RunStarted {
                    role: run.role.to_string(),
                    provider: run.provider,
                    model: or_empty(run.model),
                })),
                Event::Paused { needs_person, .. } => {
                    Some(event::Detail::Paused(event::Paused { needs_person }))
                }
                _ => None,
            },
        }
    }
}

impl ToWire for Ending {
    type Wire = v1::JobResult;

    fn to_wire(self) -> v1::JobResult {
        let (report, error) = match self {
            Err(error) => (None, Some(error)),
            Ok(Report::Baseline | Report::Cleaned) => (None, None),
            Ok(Report::Plan { path, plan }) => {
                let criteria = plan
                    .criteria
                    .into_iter()
                    .map(|c| v1::plan_report::Criterion { id: c.id, description: c.text });
                let (task, objective, notes) = (plan.name, plan.objective, plan.notes);
                let report = v1::PlanReport {
                    task,
                    path,
                    objective,
                    success_criteria: criteria.collect(),
                    notes,
                };
                (Some(job_result::Report::Plan(report)), None)
            }
            Ok(Report::Refuel(report)) => {
                (Some(job_result::Report::Refuel(report.to_wire())), None)
            }
            Ok(Report::Flight(mut report)) => {
                let error = report.error.take();
                (Some(job_result::Report::Flight(report.to_wire())), error)
            }
            Ok(Report::Flow(report)) => (Some(job_result::Report::Flow(report.to_wire())), None),
            Ok(Report::Checklists { items }) => {
                let items = items.into_iter().map(|item| v1::verify_report::Item {
                    bead: item.bead.to_string(),
                    text: item.text,
                    met: item.met,
                    evidence: item.evidence,
                });
                (
                    Some(job_result::Report::Verify(v1::VerifyReport { items: items.collect() })),
                    None,
                )
            }
            Ok(Report::Survey { providers, assigned }) => {
                let providers = providers.into_iter().map(|found| v1::survey_report::Offer {
                    provider: found.provider,
                    models: found.models,
                    efforts: found.efforts,
                    problem: or_empty(found.problem),
                });
                (
                    Some(job_result::Report::Survey(v1::SurveyReport {
                        providers: providers.collect(),
                        assigned,
                    })),
                    None,
                )
            }
            Ok(Report::Landing(landing)) => {
                let landing = v1::Landing {
                    task: landing.task.to_string(),
                    base: landing.base,
                    commit: landing.commit.to_string(),
                    commits: landing.commits,
                    stat: landing.stat,
                    verified: landing.verified,
                };
                (Some(job_result::Report::Landing(landing)), None)
            }
        };
        v1::JobResult { report, error: error.map(Error::to_wire) }
    }
}

impl ToWire for RefuelReport {
    type Wire = v1::RefuelReport;

    fn to_wire(self) -> v1::RefuelReport {
        let waves = plan::waves(&self.units).into_iter().zip(1..);
        let units = waves
            .flat_map(|(units, wave)| units.into_iter().map(move |index| (index, wave)))
            .map(|(index, wave)| {
                let unit = self.units[index].clone();
                v1::refuel_report::Unit {
                    bead: or_empty(self.beads.get(&unit.id)),
                    id: unit.id,
                    task: unit.task,
                    depends_on: unit.depends_on,
                    wave,
                    file_scope: Some(unit.file_scope.to_wire()),
                    verification: unit.verification,
                }
            });
        v1::RefuelReport {
            task: self.task.to_string(),
            epic: or_empty(self.epic.as_ref()),
            units: units.collect(),
            critical_path: strings(
                plan::critical_path(&self.units).into_iter().map(|index| &self.units[index].id),
            ),
        }
    }
}

impl ToWire for FlightReport {
    type Wire = v1::FlightReport;

    fn to_wire(self) -> v1::FlightReport {
        let merged = self.merged.into_iter().map(|bead| flight_report::Merged {
            id: bead.id.to_string(),
            title: bead.title,
            commit: or_empty(bead.commit),
            verified: bead.verified,
        });
        v1::FlightReport {
            merged: merged.collect(),
            actions: all(self.actions),
            left: all(self.left),
            landable: strings(self.landable),
            spend: Some(self.spend.to_wire()),
            seconds: self.seconds,
        }
    }
}

impl ToWire for Brief {
    type Wire = flight_report::Remark;

    fn to_wire(self) -> flight_report::Remark {
        flight_report::Remark { id: self.id.to_string(), title: self.title, remark: self.remark }
    }
}
