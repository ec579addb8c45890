//! Paginated lists, and concurrent requests for many items.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::DeserializeOwned;
use truehz_core::sys::files::MIB;

use super::types::Row;
use super::{ApiError, CONCURRENCY, Client, Query};

const PAGE_SIZE: &str = "250";
const MAX_PAGES: usize = 20_000;
/// The size limit for a list fetched without pagination: about 200,000 allocations.
const UNPAGED_LIMIT: u64 = 512 * MIB;

/// A circuit breaker. It trips when the server stops answering, so that thousands of requests need not each fail.
#[derive(Default)]
struct Breaker {
    failures_in_a_row: usize,
    last: Option<ApiError>,
}

impl Breaker {
    fn tripped(&self) -> Option<ApiError> {
        // A request fails on an election only after it has waited for a long time.
        self.last.clone().filter(|error| error.is_election() || self.failures_in_a_row >= 2 * CONCURRENCY)
    }

    fn note(&mut self, error: Option<&ApiError>) {
        self.last = error.filter(|error| error.affects_all_requests()).cloned();
        self.failures_in_a_row = if self.last.is_some() { self.failures_in_a_row + 1 } else { 0 };
    }
}

impl Client {
    /// Calls `take` exactly once for each row of a paginated list.
    ///
    /// Nomad 1.3 to 1.10.1 compare page tokens as text, so a page can start too early, or repeat for ever. If one
    /// repeats, the list is fetched without pagination.
    pub fn each<T: DeserializeOwned + Row>(
        &self,
        path: &str,
        query: Query,
        mut take: impl FnMut(T),
    ) -> Result<(), ApiError> {
        let mut ids = BTreeSet::new();
        let mut fetch = |client: &Self, paging: Query| {
            let reply = client.send("GET", path, &[query, paging].concat(), &[])?;
            let rows: Option<Vec<T>> = client.parsed(path, &reply.body)?;
            rows.into_iter().flatten().filter(|row| ids.insert(row.key())).for_each(&mut take);
            Ok::<_, ApiError>(reply.next_token)
        };
        let mut tokens = BTreeSet::new();
        let mut next = fetch(self, &[("per_page", PAGE_SIZE)])?;
        while let Some(token) = next {
            if tokens.len() >= MAX_PAGES || !tokens.insert(token.clone()) {
                return match fetch(&Self { body_limit: UNPAGED_LIMIT, ..self.clone() }, &[])? {
                    None => Ok(()),
                    Some(_) => Err(ApiError::Malformed { path: path.into(), cause: "its pages never end".into() }),
                };
            }
            next = fetch(self, &[("per_page", PAGE_SIZE), ("next_token", &token)])?;
        }
        Ok(())
    }

    /// Runs a request for each item, a few at a time. Once the server stops answering, the rest fail unsent.
    pub fn for_all<T: Sync, R: Send>(
        &self,
        items: &[T],
        request: impl Fn(&T) -> Result<R, ApiError> + Sync,
    ) -> Vec<Result<R, ApiError>> {
        const UNPOISONED: &str = "nothing panics while it is held";
        let next = AtomicUsize::new(0);
        let breaker = Mutex::new(Breaker::default());
        let results = Mutex::new(Vec::with_capacity(items.len()));
        let work = || {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(item) = items.get(index) else { return };
                let tripped = breaker.lock().expect(UNPOISONED).tripped();
                let result = tripped.map_or_else(|| request(item), Err);
                breaker.lock().expect(UNPOISONED).note(result.as_ref().err());
                results.lock().expect(UNPOISONED).push((index, result));
            }
        };
        std::thread::scope(|scope| {
            // This thread works too, so a helper that cannot start only costs time.
            for _ in 1..CONCURRENCY.min(items.len()) {
                std::thread::Builder::new().spawn_scoped(scope, work).ok();
            }
            work();
        });
        let mut results = results.into_inner().expect(UNPOISONED);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
