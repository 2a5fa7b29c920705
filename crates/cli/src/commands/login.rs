//! `seatrial login` and `seatrial logout`

use std::sync::Arc;

use seatrial_client::{NoHost, Part, Target};
use seatrial_engine::{
    diagnosis::denied,
    files::Mistake,
    selection::{Selected, Several},
    services,
    visit::Visit,
};
use seatrial_jobs::oauth::LoggedIn;
use seatrial_report::{Outcome, Report, ReportedFinding, TextOptions, render_finding};
use seatrial_wire::{mask::Mask, text};
use url::Url;

use super::{Ran, stray_word};
use crate::{
    args::{Login, LoginTarget, Logout},
    context::Context,
    exit::Exit,
    output::Console,
};

pub async fn log_in(Login { target: args }: Login, console: &Console) -> Ran {
    let context = begin(args, Several::Refuse, console)?;
    let (selected, mut report) = (&context.servers[0], Report::new("login"));
    let (target, url) = (&selected.target, fixed_url(&selected.target)?);
    let has_header = target.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    if has_header
        || !target.auth.token_command.is_empty()
        || target.auth.refresh_token.is_some()
        || target.auth.is_anonymous
    {
        let other = "an Authorization header, a token command, a refresh token or --anonymous";
        return Err(
            Mistake::new(format!("a login would not be used, since the server is given {other}")).into()
        );
    }
    let mut summary = selected.summary(&context.run.mask);
    match context.run.stop.run_until_cancelled(log_in_and_try(&context, selected, &url)).await {
        Some(Ok(words)) => {
            summary.outcome = Outcome::Passed;
            console.print(format!("{}\n", text::escape_line(&context.run.mask.text(&words)))).await
        }
        failed => report.findings.extend(failed.and_then(Result::err).into_iter().flatten()),
    }
    report.findings.iter().for_each(|finding| console.say(render_finding(finding)));
    report.servers.push(summary);
    let exit = context.finish(&mut report, TextOptions::default()).await;
    report.stopped.iter().for_each(|why| console.error(why));
    Ok(exit)
}

async fn log_in_and_try(
    context: &Context,
    selected: &Selected,
    url: &Url,
) -> Result<String, Vec<ReportedFinding>> {
    let (run, mut running) = (&context.run, selected.clone());
    let _service = match running.target.launch.take() {
        Some(_) => Some(services::start(run, selected).await?),
        None => None,
    };
    let mut willing = running.target.clone();
    willing.auth.may_log_in = true;
    let login = context
        .keyring
        .log_in(&willing, url)
        .await
        .map_err(|denial| run.publish(selected, [denied(&denial)]))?;
    // As any later command would, which shows that the token is found and taken.
    running.target.auth.may_log_in = false;
    let visit = Visit::open(run, &running, context.common.protocol, Arc::new(NoHost), None).await;
    visit.map_err(|aftermath| aftermath.findings)?.close(None).await;
    Ok(login.map_or_else(|| format!("{url} asks for no login"), |login| describe(url, &login)))
}

fn describe(url: &Url, login: &LoggedIn) -> String {
    let who = if login.is_client { "The client has a token for" } else { "Logged in to" };
    let scopes = if login.scopes.is_empty() {
        String::new()
    } else {
        format!(", with the scope `{}`", login.scopes.join(" "))
    };
    let end = match login.expires_in {
        _ if login.is_renewable => " It is renewed by itself.".into(),
        Some(left) => format!(
            " It lasts {}, and cannot be renewed.",
            text::count(left.as_secs().div_ceil(60) as usize, "minute")
        ),
        None => String::new(),
    };
    format!("{who} {url} through {}{scopes}.{end}", login.issuer)
}

pub async fn log_out(Logout { target: args }: Logout, console: &Console) -> Ran {
    let several = if args.common.selection()?.all { Several::TakeAll } else { Several::Refuse };
    let (context, mut exit) = (begin(args, several, console)?, Exit::PASSED);
    for Selected { target, .. } in &context.servers {
        let url = match fixed_url(target) {
            Err(_) if context.servers.len() > 1 => continue,
            url => url?,
        };
        let Some(out) = context.run.stop.run_until_cancelled(context.keyring.log_out(target, &url)).await
        else {
            return Ok(context.finish(&mut Report::new("logout"), TextOptions::default()).await);
        };
        let words = match (out.removed, out.revoked) {
            (0, _) if !out.failures.is_empty() => format!("Not logged out of {url}."),
            (0, _) => format!("No token is kept for {url}."),
            (removed, revoked) if revoked < removed => {
                format!("Logged out of {url}. Its token is removed, but was not revoked.")
            }
            _ => format!("Logged out of {url}. Its token is revoked and removed."),
        };
        console.print(format!("{}\n", text::escape_line(&context.run.mask.text(&words)))).await;
        for failure in &out.failures {
            console.error(&context.run.mask.text(failure));
            exit = Exit::NO_VERDICT;
        }
    }
    Ok(exit)
}

fn begin(
    LoginTarget { mut words, mut common }: LoginTarget,
    several: Several,
    console: &Console,
) -> Result<Context, Vec<Mistake>> {
    common.take_url(&mut words, 0);
    if let Some(word) = words.first() {
        return Err(stray_word(word, "").into());
    }
    Context::new(common, console, several, Mask::default())
}

fn fixed_url(target: &Target) -> Result<Url, Mistake> {
    match &target.url {
        None => Err(Mistake::new("a stdio server has no login; it reads its secrets from the environment")),
        Some(url) if url.uses(&Part::Port) => Err(Mistake::new(
            "a login is for one URL, and {{port}} changes with each start; fix the port, or use --client-id or --login with each command",
        )),
        Some(url) => Url::parse(&url.fill("", ""))
            .map_err(|error| Mistake::new(format!("the URL is not valid: {error}"))),
    }
}
