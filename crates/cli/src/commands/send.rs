//! `seatrial send`

use seatrial_client::Failure;
use seatrial_engine::{
    arguments::{Arguments, json_from},
    files::Mistake,
};
use seatrial_report::Outcome;
use seatrial_wire::mask::Mask;
use serde_json::Value;

use super::{Ran, errand::Errand};
use crate::{answers::Script, args::Send, output::Console, show};

pub async fn run(Send { mut words, args, notify, answers, mut common }: Send, console: &Console) -> Ran {
    common.take_url(&mut words, 0);
    let (method, words) =
        words.split_first().ok_or_else(|| Mistake::new("name the method, such as tools/list"))?;
    let params = match (args.as_deref(), words) {
        (None, []) => Value::Null,
        (Some(whole), []) => json_from(whole)?,
        (None, [whole]) if whole.starts_with(['{', '[', '@']) || whole == "-" => json_from(whole)?,
        (whole, pairs) => Arguments::parse(whole, pairs)?.untyped()?,
    };
    let mut mask = Mask::default();
    mask.add_json(&params);
    let script = Script::parse(&answers, &mut mask)?;
    let mut errand = Errand::new("send", common, script, mask, console)?;
    errand
        .on_each(async |context, _, session| {
            if notify || method.starts_with("notifications/") {
                return match session.notify(method, params.clone()).await {
                    // That is how a server may decline one, so it is no finding.
                    Err(error) if matches!(&error.failure, Failure::Http(refusal) if matches!(refusal.status(), 400 | 404)) => {
                        console.error(&error.to_string());
                        Ok(Outcome::Failed)
                    }
                    sent => Ok(sent.map(|()| Outcome::Passed)?),
                };
            }
            let reply = match session.request(method, params.clone()).await {
                // It is meant to stay open, so the timeout is only how long we listen.
                Err(error)
                    if method == "subscriptions/listen" && matches!(error.failure, Failure::Timeout(_)) =>
                {
                    return Ok(Outcome::Passed);
                }
                outcome => outcome?,
            };
            context.relay(show::exact(reply.exact_outcome().get())).await;
            Ok(if reply.is_failure() || !reply.result().is_object() {
                Outcome::Failed
            } else {
                Outcome::Passed
            })
        })
        .await;
    errand.finish().await
}
