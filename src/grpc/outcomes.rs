//! Checks what a worker reports, the same way alone and in a Settle.

use crate::{
    domain::{
        Caller, Candidate, Error, Failure, FollowUps, LeaseToken, Load, Outcome, QueueRef, Report,
        Result, Text, Until, Verdict, field,
    },
    proto::{self, ErrorKind, outcome::Kind, requeue_request},
};

const MAX_FOLLOW_UPS: usize = 1000;

/// The outer error is a malformed outcome, which refuses a whole call. The inner one refuses
/// this outcome alone.
pub fn check(kind: &Kind, caller: &Caller) -> Result<Result<Report>> {
    let (token, notes, outcome) = match kind {
        Kind::Complete(given) => (&given.lease_token, &*given.notes, complete(given)),
        Kind::Fail(given) => (&given.lease_token, &*given.notes, Ok(fail(given)?)),
        Kind::Requeue(given) => (&given.lease_token, &*given.notes, Ok(requeue(given)?)),
        Kind::Release(given) => (&given.lease_token, &*given.notes, Ok(release(given)?)),
        Kind::ExtendLease(given) => (&given.lease_token, "", Ok(extend(given)?)),
    };
    field::not_empty("lease_token", token)?;
    let follow_ups = follow_ups(follow_ups_of(kind), caller);
    Ok(outcome.and_then(|outcome| {
        let token = LeaseToken::decode(token).ok_or(Error::LeaseLost)?;
        Ok(Report {
            token,
            outcome,
            notes: Text::remark(notes),
            follow_ups: follow_ups?,
            key_name: caller.name().cloned(),
        })
    }))
}

/// As [`check`], with errors that say where in a Settle the outcome is.
pub fn check_entry(
    index: usize,
    outcome: &proto::Outcome,
    caller: &Caller,
) -> Result<Result<Report>> {
    let Some(kind) = &outcome.kind else {
        let problem = "needs one of complete, fail, requeue, release or extend_lease";
        return Err(Error::invalid(format!("outcomes[{index}]"), problem));
    };
    let name = match kind {
        Kind::Complete(_) => "complete",
        Kind::Fail(_) => "fail",
        Kind::Requeue(_) => "requeue",
        Kind::Release(_) => "release",
        Kind::ExtendLease(_) => "extend_lease",
    };
    let locate = |error: Error| error.within(&format!("outcomes[{index}].{name}"));
    Ok(check(kind, caller).map_err(locate)?.map_err(locate))
}

pub fn follow_ups_of(kind: &Kind) -> &[proto::FollowUp] {
    match kind {
        Kind::Complete(given) => &given.follow_ups,
        _ => &[],
    }
}

/// Only neighbours are grouped, since a queue named in two ways must get them in order.
fn follow_ups(given: &[proto::FollowUp], caller: &Caller) -> Result<Vec<FollowUps>> {
    field::at_most("follow_ups", given, MAX_FOLLOW_UPS)?;
    let mut groups: Vec<FollowUps> = Vec::new();
    for (index, follow_up) in given.iter().enumerate() {
        let queue = QueueRef::parse(&format!("follow_ups[{index}].queue"), &follow_up.queue)?;
        let candidate =
            Candidate::new(follow_up.item.as_ref().unwrap_or(&proto::NewItem::default()));
        match groups.last_mut().filter(|group| group.queue == queue) {
            Some(group) => group.load.candidates.push(candidate),
            None => {
                let load = Load {
                    candidates: vec![candidate],
                    allow_partial: true,
                    are_follow_ups: true,
                    key_name: caller.name().cloned(),
                    ..Load::default()
                };
                groups.push(FollowUps { queue, load, first_index: index });
            }
        }
    }
    Ok(groups)
}

fn complete(given: &proto::CompleteRequest) -> Result<Outcome> {
    field::payload("output", &given.output)?;
    Ok(Outcome::Complete { output: Text::new(&given.output), verdict: Verdict::default() })
}

fn fail(given: &proto::FailRequest) -> Result<Outcome> {
    let none = proto::Failure::default();
    let failure = given.failure.as_ref().unwrap_or(&none);
    let kind = match field::variant("failure.kind", failure.kind)? {
        ErrorKind::Unspecified => ErrorKind::GenericException,
        kind @ (ErrorKind::GenericException
        | ErrorKind::ItException
        | ErrorKind::BusinessException
        | ErrorKind::DeadLetter) => kind,
        kind => {
            let problem = format!("is {}, which only the server gives", kind.as_str_name());
            return Err(Error::invalid("failure.kind", problem));
        }
    };
    Ok(Outcome::Fail {
        failure: Failure::new(kind, &failure.code, &failure.message),
        retry_delay: field::duration("retry_delay", given.retry_delay, field::DELAY)?,
        no_retry: given.no_retry,
    })
}

fn requeue(given: &proto::RequeueRequest) -> Result<Outcome> {
    let until = match given.until {
        Some(requeue_request::Until::Delay(delay)) => {
            field::duration("delay", Some(delay), field::DELAY)?.map(Until::Delay)
        }
        Some(requeue_request::Until::DeferTime(time)) => {
            field::time("defer_time", Some(time))?.map(Until::Time)
        }
        None => None,
    };
    Ok(Outcome::Requeue {
        until: until.ok_or_else(|| Error::invalid("until", "needs a delay or a defer_time"))?,
        expire_time: field::time("expire_time", given.expire_time)?,
    })
}

fn release(given: &proto::ReleaseRequest) -> Result<Outcome> {
    match (given.on_hold, given.even_if_late) {
        (on_hold, false) => Ok(Outcome::Release { on_hold }),
        (true, true) => Ok(Outcome::HoldEvenIfLate),
        (false, true) => Err(Error::invalid("even_if_late", "needs on_hold")),
    }
}

fn extend(given: &proto::ExtendLeaseRequest) -> Result<Outcome> {
    Ok(Outcome::Extend {
        duration: field::duration("lease_duration", given.lease_duration, field::LEASE)?,
        progress: given.progress.as_deref().map(Text::remark),
    })
}
