//! Shows that the checks can fail: each test changes what passes between the decisions and the witness, as a fault would.

use std::panic::catch_unwind;

use super::run::Run;
use crate::Command;
use crate::units::Submission;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutation {
    /// The decisions are given more budget than the witness knows of.
    LargerBudget,
    /// They hear of a fence one submission early.
    EarlyFence,
    /// A version is published under another entry.
    WrongEntry,
    /// A failure is answered with a fallback, whatever the entry has.
    FallbackOnFailure,
}

impl Run {
    pub fn mutate_fence(&self, fence: Submission) -> Submission {
        Submission(fence.0 + u64::from(self.mutation == Some(Mutation::EarlyFence)))
    }

    pub fn mutate_command(&self, command: Command) -> Command {
        match (self.mutation, command) {
            (Some(Mutation::WrongEntry), Command::Publish(id, version)) => {
                Command::Publish(self.entries.keys().next().copied().unwrap_or(id), version)
            }
            (Some(Mutation::FallbackOnFailure), Command::Report(error)) => {
                let failed = self.residency.registry().errors().find(|(_, other)| **other == error);
                failed.map_or(Command::Report(error), |(entry, _)| Command::Substitute { entry, failed: true })
            }
            (_, command) => command,
        }
    }
}

fn assert_noticed(mutation: Mutation, complaint: &str) {
    let play = |seed| catch_unwind(|| Run::new(seed, Some(mutation)).play()).err();
    let panic = (0..200).find_map(play).expect("nothing was noticed");
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    assert!(message.is_some_and(|message| message.starts_with(complaint)), "{message:?}");
}

#[test]
fn passing_the_budget_is_noticed() {
    assert_noticed(Mutation::LargerBudget, "promise 1:");
}

#[test]
fn freeing_a_submission_early_is_noticed() {
    assert_noticed(Mutation::EarlyFence, "promise 2:");
}

#[test]
fn reaching_another_asset_is_noticed() {
    assert_noticed(Mutation::WrongEntry, "promise 5:");
}

#[test]
fn dropping_the_good_version_on_a_failure_is_noticed() {
    assert_noticed(Mutation::FallbackOnFailure, "promise 6:");
}
