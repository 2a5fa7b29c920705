//! `seatrial proxy` and `seatrial mock`

use std::{io::IsTerminal, path::PathBuf, sync::Arc};

use seatrial_client::{Client, Limits, process::Supervision};
use seatrial_engine::{
    Protocol,
    config::{Config, Environment},
    files::Mistake,
    recordings,
    selection::{Several, UNNAMED, shell_line},
};
use seatrial_jobs::faults::{Fault, Kind};
use seatrial_report::{Report, TextOptions, render_farewell, render_finding};
use seatrial_rules::catalogue::UNMATCHED_CALL;
use seatrial_serve::{
    Listen, Options,
    mock::{self, Manner, Stock},
};
use seatrial_wire::{Observer, mask::Mask};

use super::{Ran, mock_auth::gate, stray_word};
use crate::{
    args::{Common, Format, Mock, Proxy, ReportRequest, StandIn},
    context::{Context, find_config},
    exit::Exit,
    output::{Console, Echo, Recorder, recorder::file_for_run},
};

pub async fn proxy(Proxy { mut words, mut standin }: Proxy, console: &Console) -> Ran {
    standin.common.take_url(&mut words, 0);
    if let Some(word) = words.first() {
        return Err(stray_word(word, "").into());
    }
    if standin.common.protocol != Protocol::Auto {
        return Err(Mistake::new(
            "--protocol has no place here: a proxy passes on whichever revision its client speaks",
        )
        .into());
    }
    let (selection, mut mask) = (standin.common.selection()?, Mask::default());
    let config = config_for(&standin.common, !selection.has_own_target())?;
    let mut selected =
        selection.select(&config, Several::Refuse, &Environment::current(), &mut mask)?.remove(0);
    standin.name.iter().for_each(|name| selected.target.name.clone_from(name));
    let (options, context) = standin.begin(console, config, &selected.target.name, Vec::new(), mask)?;
    let is_listening = options.listen.is_some();
    let report = seatrial_serve::proxy(&context.run, &selected, options).await?;
    Ok(finish(&context, report, is_listening).await)
}

pub async fn mock(
    Mock {
        mut words,
        ignored,
        generate,
        passthrough,
        mut require_auth,
        required_scopes,
        mut standin,
        issuing,
    }: Mock,
    console: &Console,
) -> Ran {
    // `--require-auth URL` for `--require-auth=URL`. Otherwise a URL here is the real server's.
    if let Some(issuer @ None) = require_auth.as_mut().filter(|_| !passthrough)
        && let Some(at) =
            words.iter().position(|word| word.starts_with("http://") || word.starts_with("https://"))
    {
        *issuer =
            Some(words.remove(at).parse().map_err(|error| Mistake::new(format!("--require-auth: {error}")))?);
    }
    let gate = gate(require_auth, required_scopes, issuing, console)?;
    standin.common.take_url(&mut words, 1);
    let (files, selection, mut mask) =
        (words.iter().map(PathBuf::from).collect::<Vec<_>>(), standin.common.selection()?, Mask::default());
    if selection.has_own_target() && !passthrough {
        return Err(Mistake::new("a mock starts no server; add --passthrough to have it ask this one").into());
    }
    let (config, environment) =
        (config_for(&standin.common, passthrough && !selection.has_own_target())?, Environment::current());
    let real = passthrough
        .then(|| selection.select(&config, Several::Refuse, &environment, &mut mask))
        .transpose()?;
    environment.teach(&mut mask);
    let real = real.and_then(|mut servers| servers.pop());
    let configured = real.as_ref().map(|real| real.target.name.clone()).filter(|name| name != UNNAMED);
    let name = standin.name.clone().or(selection.names.first().cloned()).or(configured);
    let growing = mock::last_recording(&files).filter(|_| passthrough);
    if passthrough && growing.is_none() && standin.common.record.is_none() {
        return Err(Mistake::new("--passthrough needs somewhere to record: name a *.jsonl file after the others, which need not exist yet").into());
    }
    let stock = Stock::load(&files, name.as_deref(), ignored, growing)?;
    stock.remarks.iter().for_each(|remark| console.warn(&remark.to_string()));
    let inputs = files
        .iter()
        .flat_map(|file| recordings::files_in(std::slice::from_ref(file)).unwrap_or_default())
        .collect();
    let (name, limits) = (stock.name().to_owned(), selection.options.timing.over(Limits::default()));
    let (mut options, context) = standin.begin(console, config, &name, inputs, mask)?;
    options.listen = options.listen.map(|listen| Listen { gate, ..listen });
    let (run, is_listening) = (&context.run, options.listen.is_some());
    let recorder =
        growing.map(|path| Recorder::add_to(&file_for_run(path, &name)?, &run.mask)).transpose()?;
    let observers = recorder.iter().map(|recorder| Arc::new(recorder.clone()) as Arc<dyn Observer>);
    let client = Client::with_keyring(
        Supervision::by_this_program(),
        observers.chain([Echo::observer(console, &run.mask)]).collect(),
        Some(context.keyring.clone()),
    );
    let real = real.map(|real| client.server(seatrial_client::Target { name, ..real.target }));
    let manner = Manner { revision: context.common.protocol.revision(), generates: generate, real, limits };
    let again =
        shell_line(["seatrial", "mock"].into_iter().chain(words.iter().map(String::as_str)), &run.mask);
    let report = match run.stop.run_until_cancelled(mock::Mock::new(stock, manner)).await {
        Some(Ok(mock)) => seatrial_serve::mock(run, mock, options, &again).await,
        failed => {
            failed.and_then(Result::err).iter().for_each(|why| console.error(&run.mask.text(why)));
            Ok(Report::new("mock"))
        }
    };
    client.shut_down().await;
    if let Some(recorder) = recorder {
        recorder.finish(console).await?;
    }
    Ok(finish(&context, report?, is_listening).await)
}

/// A host starts us in a folder of its own choosing, whose config is not to stop a server that does not need it.
fn config_for(common: &Common, is_needed: bool) -> Result<Config, Vec<Mistake>> {
    let config = find_config(common.config.as_deref());
    if is_needed || common.config.is_some() { config } else { Ok(config.unwrap_or_default()) }
}

impl StandIn {
    fn begin(
        mut self,
        console: &Console,
        config: Config,
        name: &str,
        mut inputs: Vec<PathBuf>,
        mask: Mask,
    ) -> Result<(Options, Context), Vec<Mistake>> {
        for file in &self.fault_files {
            self.faults.extend(Fault::read_all(file)?);
        }
        inputs.append(&mut self.fault_files);
        if self.listen.is_none() && self.common.reports.iter().any(ReportRequest::is_for_stdout) {
            return Err(
                Mistake::new("stdout is the client's; give the report a path, such as /dev/stderr").into()
            );
        }
        self.common.record = self.common.record.map(|path| file_for_run(&path, name)).transpose()?;
        let seed = self.common.settle_seed();
        let context = Context::begin_with(self.common, console, config, &inputs, mask, true)?;
        if !self.faults.is_empty() {
            console.note(&format!("injecting faults with --seed {seed}"));
        }
        context
            .common
            .record
            .iter()
            .for_each(|path| console.note(&format!("recording to {}", path.display())));
        if self.listen.is_none() && self.faults.iter().any(|fault| fault.kind == Kind::HttpStatus) {
            console.warn(
                "stdio has no HTTP status, so http-status gives a JSON-RPC error; --listen serves HTTP",
            );
        }
        if self.listen.is_none() && std::io::stdin().is_terminal() {
            console.note("waiting for a client on stdin; --listen PORT serves HTTP instead");
        }
        if self.until_stdin_closes {
            context.stop_when_stdin_closes();
        }
        let (max_sessions, idle_timeout) = (self.max_sessions as usize, self.idle_timeout);
        let listen = self.listen.map(|address| Listen {
            address,
            allowed_hosts: self.allowed_hosts,
            max_sessions,
            idle_timeout,
            gate: None,
        });
        Ok((Options { listen, faults: self.faults }, context))
    }
}

async fn finish(context: &Context, mut report: Report, is_listening: bool) -> Exit {
    let exit = context.finish_as(&mut report, TextOptions { notes: true }, false).await;
    let unshown = report.findings.iter().filter(|finding| finding.rule == UNMATCHED_CALL.id);
    let text = match context.common.format {
        Format::Json => report.to_json(),
        Format::Text => unshown.map(render_finding).chain([render_farewell(&report)]).collect(),
    };
    match is_listening {
        true => context.console.print(text).await,
        false => context.console.say(text),
    }
    exit
}
