//! The one pool of agents, shared fairly among projects.

use tokio::sync::watch;

/// Agents that run at once, unless the user's own settings say otherwise.
pub(crate) const DEFAULT_SIZE: usize = 32;

#[derive(Default)]
pub(crate) struct AgentPool(watch::Sender<Vec<Member>>);

/// What a run asks of the pool.
#[derive(Clone)]
pub(super) struct Want {
    pub(super) project: String,
    pub(super) provider: String,
    pub(super) pool_size: usize,
    pub(super) provider_cap: usize,
}

struct Member {
    id: uuid::Uuid,
    want: Want,
    running: bool,
}

/// A place in the pool, or in the line for it.
pub(super) struct Place<'a> {
    pool: &'a AgentPool,
    id: uuid::Uuid,
}

impl AgentPool {
    pub(super) async fn enter(&self, want: Want) -> Place<'_> {
        let place = Place { pool: self, id: uuid::Uuid::new_v4() };
        self.change(|members| members.push(Member { id: place.id, want, running: false }));
        let admitted = |members: &Vec<Member>| {
            members.iter().any(|member| member.id == place.id && member.running)
        };
        self.0.subscribe().wait_for(admitted).await.ok();
        place
    }

    /// Each free place goes to the project with the fewest agents, and there to the longest wait.
    fn change(&self, change: impl FnOnce(&mut Vec<Member>)) {
        self.0.send_modify(|members| {
            change(members);
            loop {
                let running = |like: &dyn Fn(&Want) -> bool| {
                    members.iter().filter(|m| m.running && like(&m.want)).count()
                };
                let fits = |want: &Want| {
                    running(&|_| true) < want.pool_size
                        && running(&|other| other.provider == want.provider) < want.provider_cap
                };
                let waiting = members
                    .iter()
                    .enumerate()
                    .filter(|(_, member)| !member.running && fits(&member.want));
                let next = waiting.min_by_key(|(_, member)| {
                    running(&|other| other.project == member.want.project)
                });
                let Some((index, _)) = next else { break };
                members[index].running = true;
            }
        });
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.pool.change(|members| members.retain(|member| member.id != self.id));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn want(project: &str, provider: &str) -> Want {
        let provider_cap = if provider == "scarce" { 1 } else { usize::MAX };
        Want { project: project.into(), provider: provider.into(), pool_size: 2, provider_cap }
    }

    #[test]
    fn a_free_place_goes_to_the_project_with_the_fewest_agents() {
        let pool = AgentPool::default();
        let [first, _second] =
            [(); 2].map(|()| pool.enter(want("busy", "p")).now_or_never().unwrap());
        let (mut third, mut other) =
            (pool.enter(want("busy", "p")).boxed(), pool.enter(want("quiet", "p")).boxed());
        assert!((&mut third).now_or_never().is_none() && (&mut other).now_or_never().is_none());
        drop(first);
        assert!((&mut third).now_or_never().is_none());
        assert!(other.now_or_never().is_some());
    }

    #[test]
    fn a_provider_at_its_cap_holds_up_no_other() {
        let pool = AgentPool::default();
        let _first = pool.enter(want("a", "scarce")).now_or_never().unwrap();
        let mut second = pool.enter(want("b", "scarce")).boxed();
        assert!((&mut second).now_or_never().is_none());
        assert!(pool.enter(want("b", "plenty")).now_or_never().is_some());
    }
}
