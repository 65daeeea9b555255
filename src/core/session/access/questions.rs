//! Reading what someone typed as the answer to an agent's question.

use crate::api::wire::Question;
use crate::base::error::{Error, Result};
use crate::base::text;

/// Gives each question its labels, or its free text. One question takes all of the choices; several take one each.
pub(super) fn answers(questions: &[Question], choices: &[String]) -> Result<Vec<Vec<String>>> {
    if let [question] = questions {
        return Ok(vec![answer(question, choices)?]);
    }
    if choices.len() != questions.len() {
        let (asked, given) = (questions.len(), choices.len());
        return Err(Error::usage(format!("it asks {asked} questions, so give one choice for each, and not {given}")));
    }
    questions.iter().zip(choices).map(|(question, choice)| answer(question, std::slice::from_ref(choice))).collect()
}

fn answer(question: &Question, choices: &[String]) -> Result<Vec<String>> {
    let whole = choices.join(" ");
    let whole = whole.trim();
    if let Some(label) = label(question, whole) {
        return Ok(vec![label]);
    }
    let each =
        |parts: Vec<&str>| parts.into_iter().map(|part| label(question, part.trim())).collect::<Option<Vec<_>>>();
    let several = each(choices.iter().map(String::as_str).collect()).or_else(|| each(whole.split(',').collect()));
    match several {
        Some(mut labels) if question.multiple && !labels.is_empty() => {
            labels.sort_by_key(|label| question.options.iter().position(|option| option == label));
            labels.dedup();
            Ok(labels)
        }
        Some(labels) if labels.len() > 1 => Err(wrong_choice(question, "only one may be chosen")),
        _ if whole.is_empty() => Err(wrong_choice(question, "the answer is empty")),
        // Beside numbered choices, a bare number is far more likely a slip than an answer.
        _ if question.free_text && (question.options.is_empty() || whole.parse::<u64>().is_err()) => {
            Ok(vec![whole.into()])
        }
        _ => Err(wrong_choice(question, &format!("`{}` is not a choice", text::clip(whole, 80)))),
    }
}

/// A label comes before a number, since a label may be one.
fn label(question: &Question, typed: &str) -> Option<String> {
    let options = &question.options;
    let exact = options.iter().find(|option| *option == typed);
    let alike = || options.iter().find(|option| option.trim().to_lowercase() == typed.to_lowercase());
    let numbered = || options.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
    exact.or_else(alike).or_else(numbered).cloned()
}

fn wrong_choice(question: &Question, why: &str) -> Error {
    let mut choices: Vec<_> =
        (1..).zip(&question.options).map(|(number, label)| format!("{number}. {label}")).collect();
    if question.free_text {
        choices.push("words of your own".into());
    }
    Error::usage(format!("{why}; the choices for \"{}\" are: {}", text::clip(&question.text, 200), choices.join("; ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(options: &[&str]) -> Question {
        Question {
            text: "Which?".into(),
            options: options.iter().map(|label| label.to_string()).collect(),
            ..Question::default()
        }
    }

    fn typed(questions: &[Question], choices: &[&str]) -> Result<Vec<Vec<String>>> {
        answers(questions, &choices.iter().map(|choice| choice.to_string()).collect::<Vec<_>>())
    }

    #[test]
    fn a_choice_is_a_label_in_any_case_or_its_number() {
        let asked = [question(&["Drop it", "Keep it"])];
        for choice in [&["Keep it"][..], &["keep", "IT"], &["2"], &[" 2 "]] {
            assert_eq!(typed(&asked, choice).unwrap(), [["Keep it"]]);
        }
        assert_eq!(typed(&[question(&["2", "1"])], &["1"]).unwrap(), [["1"]]);
    }

    #[test]
    fn a_wrong_choice_lists_the_right_ones() {
        for choice in [&["0"][..], &["3"], &["Keep"], &[""], &["1", "2"], &[]] {
            let error = typed(&[question(&["Drop it", "Keep it"])], choice).unwrap_err();
            assert!(error.message.ends_with("1. Drop it; 2. Keep it"), "{error}");
        }
    }

    #[test]
    fn free_text_and_several_labels_go_only_where_the_agent_takes_them() {
        let open = Question { free_text: true, ..question(&["Red", "Blue"]) };
        let many = Question { multiple: true, ..question(&["Red", "Blue"]) };
        assert_eq!(typed(std::slice::from_ref(&open), &["dark", "green"]).unwrap(), [["dark green"]]);
        assert!(typed(std::slice::from_ref(&open), &["3"]).is_err());
        assert_eq!(typed(std::slice::from_ref(&many), &["2", "red", "2"]).unwrap(), [["Red", "Blue"]]);
        let both = [open, many];
        assert_eq!(typed(&both, &["teal", "1, 2"]).unwrap(), [vec!["teal"], vec!["Red", "Blue"]]);
        assert!(typed(&both, &["teal"]).is_err());
    }
}
