//! Changes since a server was locked.

rules! {
    SERVER_REMOVED = "contract/server-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A server in the older lockfile is in the newer one."
        why: "Whatever used its tools has lost them all."
        fix: "Lock the server again, or move its callers elsewhere."
    }
    REVISION_REMOVED = "contract/revision-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A locked revision is still spoken."
        why: "A client that speaks only that revision can no longer connect."
        fix: "Check that every client speaks a revision that is left, or keep to the earlier release."
    }
    CAPABILITY_REMOVED = "contract/capability-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A locked capability is still declared."
        why: "Clients use only what is declared, so they lose the feature."
        fix: "Check that no client relies on it, or keep to the earlier release."
    }
    TOOL_REMOVED = "contract/tool-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A locked tool is still listed."
        why: "Prompts, code and allow-lists that name it stop working."
        fix: "Move its callers to the tool that replaces it, or keep to the earlier release."
    }
    PROMPT_REMOVED = "contract/prompt-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A locked prompt is still listed."
        why: "Whatever asks for it by name gets an error."
        fix: "Move its users to the prompt that replaces it, or keep to the earlier release."
    }
    TEMPLATE_REMOVED = "contract/template-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A locked resource template is still listed."
        why: "URIs that are made from it can no longer be expected to work."
        fix: "Move its users to the template that replaces it, or keep to the earlier release."
    }
    RESOURCE_REMOVED = "contract/resource-removed", Warning, V2024_11_05..=V2026_07_28, "" {
        "A locked resource is still listed."
        why: "The model no longer sees it. It may or may not still be readable."
        fix: "If such resources come and go, leave them out with `lock --ignore-resource GLOB`."
    }
    ARGUMENT_REMOVED = "contract/argument-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A locked argument is still taken, at any depth."
        why: "A call that gives it is refused, or worse, runs as if it had not been given."
        fix: "Change the callers that give it, or keep to the earlier release."
    }
    ARGUMENT_REQUIRED = "contract/argument-required", Error, V2024_11_05..=V2026_07_28, "" {
        "No argument is required that was not before."
        why: "Every call that leaves it out is refused."
        fix: "Give it in every call, or keep to the earlier release."
    }
    INPUT_NARROWED = "contract/input-narrowed", Error, V2024_11_05..=V2026_07_28, "" {
        "A tool still takes every value that it took."
        why: "Calls that were valid are refused."
        fix: "Check the values that callers send, or keep to the earlier release."
    }
    FIELD_REMOVED = "contract/field-removed", Error, V2024_11_05..=V2026_07_28, "" {
        "A locked field of a result is still there, at any depth."
        why: "Code that reads it fails, or carries on with nothing."
        fix: "Change the code that reads it, or keep to the earlier release."
    }
    OUTPUT_WIDENED = "contract/output-widened", Error, V2024_11_05..=V2026_07_28, "" {
        "A result can hold only the types and values that it could before."
        why: "Code that reads it meets a value that it was not written for."
        fix: "Have its readers handle the new values, or keep to the earlier release."
    }
    RESULT_CHANGED = "contract/result-changed", Error, V2024_11_05..=V2026_07_28, "" {
        "A tool's result fits the shape in the lockfile."
        why: "Without a schema, nothing else tells of a field that was renamed or retyped, and its readers carry on \
              with wrong data."
        fix: "If the change is meant, accept it: `seatrial test --record new.jsonl`, then `seatrial lock --sample \
              new.jsonl --amend`. That also mends a shape that came from too few samples."
    }
    NO_LONGER_READ_ONLY = "contract/no-longer-read-only", Error, V2024_11_05..=V2026_07_28, "" {
        "A tool that was marked read-only still is."
        why: "It may have been allowed to run unasked on the strength of that mark."
        fix: "Find out what it now writes, and take it off any list of tools that run unasked."
    }
    DESCRIPTION_CHANGED = "contract/description-changed", Warning, V2024_11_05..=V2026_07_28, "" {
        "Descriptions and examples are as they were locked."
        why: "The model follows them, so new words are new behaviour. They are also where a hostile release puts \
              its orders."
        fix: "Read the new words, and run your evals again."
    }
    INSTRUCTIONS_CHANGED = "contract/instructions-changed", Warning, V2024_11_05..=V2026_07_28, "" {
        "The server's instructions are as they were locked."
        why: "Hosts put them into the model's system prompt."
        fix: "Read the new words, and run your evals again."
    }
    DEFAULT_CHANGED = "contract/default-changed", Warning, V2024_11_05..=V2026_07_28, "" {
        "Defaults are as they were locked."
        why: "A call that leaves the argument out now does something else."
        fix: "Give the argument wherever the old default matters."
    }
    HINT_CHANGED = "contract/hint-changed", Warning, V2024_11_05..=V2026_07_28, "" {
        "A tool is not marked as riskier than it was."
        why: "Hosts decide by these hints when to ask the user, and whether to try a call again."
        fix: "Check what the tool now does."
    }
    UNCLASSED = "contract/unclassed", Warning, V2024_11_05..=V2026_07_28, "" {
        "Nothing has changed in a way that cannot be classed."
        why: "The change may be harmless, but that could not be proved."
        fix: "Read the change, and judge it by what your callers send and read."
    }
    REPLAY_FAILED = "contract/replay-failed", Warning, V2024_11_05..=V2026_07_28, "" {
        "A tool's kept calls still succeed."
        why: "Its results could not be checked. The data that the calls name may be gone, or the tool may be \
              broken."
        fix: "Read the error. If the calls are only stale, keep newer ones with `lock --sample RECORDING \
              --keep-calls`."
    }
    LIST_INCOMPLETE = "contract/list-incomplete", Error, V2024_11_05..=V2026_07_28, "" {
        "Every list that the server declares can be read to its end."
        why: "Part of a list would make the rest look removed."
        fix: "Mend the list; `seatrial check` tells more. Resources can be left out with `--ignore-resource '*'`."
    }
    ADDED = "contract/added", Note, V2024_11_05..=V2026_07_28, "" {
        "Nothing has been added since the lock."
        why: "An addition breaks no caller, though the model may begin to use it."
        fix: "Run `seatrial lock` to take it in."
    }
    INPUT_WIDENED = "contract/input-widened", Note, V2024_11_05..=V2026_07_28, "" {
        "A tool takes no more than it took."
        why: "Every call that was valid still is."
        fix: "Run `seatrial lock` to take it in."
    }
    OUTPUT_NARROWED = "contract/output-narrowed", Note, V2024_11_05..=V2026_07_28, "" {
        "A result's schema promises no more than it did."
        why: "Every result still fits what its readers expect."
        fix: "Run `seatrial lock` to take it in."
    }
    LABEL_CHANGED = "contract/label-changed", Note, V2024_11_05..=V2026_07_28, "" {
        "Titles, icons and white space are as they were locked."
        why: "They are for display, and no call depends on them."
        fix: "Run `seatrial lock` to take it in."
    }
}
