package ui

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust"
)

// The parts of SARIF 2.1.0 that a report uses.
type (
	// SARIFLog is a whole SARIF file, ready to be encoded as JSON.
	SARIFLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID      string       `json:"id"`
		Short   sarifMessage `json:"shortDescription"`
		Full    sarifMessage `json:"fullDescription"`
		Help    sarifMessage `json:"help"`
		Default struct {
			Level string `json:"level"`
		} `json:"defaultConfiguration"`
	}
	sarifInvocation struct {
		Successful bool                `json:"executionSuccessful"`
		Notices    []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Message sarifMessage `json:"message"`
	}
	sarifMessage struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID       string            `json:"ruleId"`
		RuleIndex    int               `json:"ruleIndex"`
		Level        string            `json:"level"`
		Message      sarifMessage      `json:"message"`
		Locations    [1]sarifLocation  `json:"locations"`
		Fingerprints map[string]string `json:"partialFingerprints"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI  string `json:"uri"`
				Base string `json:"uriBaseId"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

// SARIF returns a log with one result for each item that needs attention.
func SARIF(report *trust.Report, version string) SARIFLog {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	rules := []sarifRule{}
	for _, item := range report.Items {
		if !item.Pending() {
			continue
		}
		rule := ruleFor(item)
		index := slices.Index(rules, rule)
		if index < 0 {
			index, rules = len(rules), append(rules, rule)
		}
		// The digest is in the fingerprint, so that dismissing one version of an item does not dismiss the next.
		result := sarifResult{RuleID: rule.ID, RuleIndex: index, Level: rule.Default.Level, Message: resultMessage(item),
			Fingerprints: map[string]string{"trustItem/v1": fmt.Sprintf("%x", sha256.Sum256([]byte(item.Digest+item.ID)))}}
		at := &result.Locations[0].Physical
		at.Artifact.URI, at.Artifact.Base, at.Region.StartLine = relativeURI(item.Path), "%SRCROOT%", max(1, item.Line)
		if item.Change == trust.StatusRemoved {
			// Its line was one of the base's.
			at.Region.StartLine = 1
		}
		run.Results = append(run.Results, result)
	}
	for _, notice := range report.Notices {
		run.Invocations[0].Notices = append(run.Invocations[0].Notices, sarifNotification{sarifMessage{quoted(notice)}})
	}
	run.Tool.Driver = sarifDriver{"trustgate", version, rules}
	return SARIFLog{"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json", "2.1.0", []sarifRun{run}}
}

func ruleFor(item trust.Item) sarifRule {
	rule := sarifRule{ID: string(item.Kind), Help: sarifMessage{"Read the change, and merge it only if every agent started here should have it."}}
	rule.Default.Level = "warning"
	section := sectionOf(item)
	switch section {
	case denied:
		rule.ID, rule.Help.Text = "denied", "Remove it, or ask whoever keeps the allowlist."
	case unreadable:
		rule.ID, rule.Help.Text = "unverifiable", "Repair or remove it."
	case hidden:
		rule.ID = "hidden-text"
	}
	if section <= runsCode {
		rule.Default.Level = "error"
	}
	heading, _ := section.heading()
	rule.Short.Text = "Agent config: " + strings.ToLower(heading)
	rule.Full.Text = "Compared with the base, this needs attention before a coding agent loads it: " + strings.ToLower(heading) + "."
	return rule
}

func resultMessage(item trust.Item) sarifMessage {
	text := fmt.Sprintf("%s is %s, for %s: %s", quoted(item.Title), item.Status, strings.Join(item.Agents, ", "), quoted(what(item)))
	if len(item.Files) > 0 {
		text += "; covers " + quoted(some(item.Files, 3))
	}
	if len(item.Notes) > 0 {
		text += "; " + quoted(strings.Join(item.Notes, "; "))
	}
	return sarifMessage{text + "."}
}

// quoted keeps text as text in a message. SARIF reads [text](target) as a link and {0} as a placeholder,
// and some viewers also render a plain message as Markdown.
func quoted(text string) string {
	return strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}").Replace(codeSpan(text))
}

// relativeURI encodes a path so that no part of it reads as a scheme, a query or a fragment.
func relativeURI(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = strings.ReplaceAll(url.QueryEscape(segment), "+", "%20")
	}
	return strings.Join(segments, "/")
}
