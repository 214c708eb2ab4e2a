package ui

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist"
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
		Default sarifLevel   `json:"defaultConfiguration"`
	}
	sarifLevel struct {
		Level string `json:"level"`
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
		Properties   sarifProperties   `json:"properties,omitzero"`
	}
	sarifProperties struct {
		Reach       trust.Reach `json:"reach,omitempty"`
		OpenBecause []string    `json:"open_because,omitempty"`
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

// SARIF returns a log with one result for each item that needs attention, for each finding of a list that only
// audits, and for each package whose dependencies a list could not check.
func SARIF(report *trust.Report, version string) SARIFLog {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	rules := []sarifRule{}
	add := func(item trust.Item, rule sarifRule, message sarifMessage, about string) {
		index := slices.Index(rules, rule)
		if index < 0 {
			index, rules = len(rules), append(rules, rule)
		}
		result := sarifResult{
			RuleID: rule.ID, RuleIndex: index, Level: rule.Default.Level, Message: message, Fingerprints: fingerprints(item, about),
			Properties: sarifProperties{item.Reach, item.OpenBecause},
		}
		at := &result.Locations[0].Physical
		at.Artifact.URI, at.Artifact.Base, at.Region.StartLine = relativeURI(item.Path), "%SRCROOT%", max(1, item.Line)
		if item.Change == trust.StatusRemoved {
			// Its line was one of the base's.
			at.Region.StartLine = 1
		}
		run.Results = append(run.Results, result)
	}
	for _, item := range report.Items {
		if item.Pending() {
			add(item, ruleFor(item), resultMessage(item), "")
		}
		for _, finding := range item.Findings {
			if finding.Outcome == allowlist.Audited {
				text := fmt.Sprintf("%s is %s.", quoted(item.Title), quoted(finding.String()))
				add(item, auditedRule, sarifMessage{text}, "audited "+finding.List+" "+finding.Package+" "+finding.Reason)
			}
			if finding.Unchecked != "" && item.Status != trust.StatusDenied {
				text := fmt.Sprintf("%s launches %s with no pin, so allowlist %s could not check its dependencies.",
					quoted(item.Title), quoted(finding.Unchecked), quoted(finding.List))
				add(item, uncheckedRule, sarifMessage{text}, "unchecked "+finding.List)
			}
		}
	}
	for _, notice := range report.Notices {
		run.Invocations[0].Notices = append(run.Invocations[0].Notices, sarifNotification{sarifMessage{quoted(notice)}})
	}
	run.Tool.Driver = sarifDriver{"trustgate", version, rules}
	return SARIFLog{"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json", "2.1.0", []sarifRun{run}}
}

// fingerprints hold the item's digest, so that dismissing one version of an item does not dismiss the next. GitHub
// reads only primaryLocationLineHash, and would otherwise make one from the line, which a script's edit leaves alone.
func fingerprints(item trust.Item, about string) map[string]string {
	sum := sha256.Sum256([]byte(item.Digest + item.ID + about))
	return map[string]string{"trustItem/v1": fmt.Sprintf("%x", sum), "primaryLocationLineHash": fmt.Sprintf("%x:1", sum[:16])}
}

var (
	auditedRule = sarifRule{
		ID: "audited", Default: sarifLevel{"warning"}, Short: sarifMessage{"Agent config: reported by an allowlist"},
		Full: sarifMessage{"An allowlist that only audits would refuse this if it were enforced."},
		Help: sarifMessage{"Replace it, or ask whoever keeps the allowlist, before the list is enforced."},
	}
	uncheckedRule = sarifRule{
		ID: "unchecked-dependencies", Default: sarifLevel{"error"}, Short: sarifMessage{"Agent config: dependencies not checked"},
		Full: sarifMessage{"An allowlist denies packages, and any of them could be among the dependencies of this one."},
		Help: sarifMessage{"Run `trust lock`, and commit trust.lock."},
	}
)

func ruleFor(item trust.Item) sarifRule {
	rule := sarifRule{ID: string(item.Kind), Help: sarifMessage{"Read the change, and merge it only if every agent started here should have it."}}
	rule.Default.Level = "warning"
	section := sectionOf(item)
	switch section {
	case malware:
		rule.ID, rule.Help.Text = "malware", "Remove it, or move it to a release that the advisory does not cover."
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
	switch item.Reach {
	case trust.ReachOpen:
		text += "; it is open, and " + openWarning + ": " + quoted(strings.Join(item.OpenBecause, "; "))
	case trust.ReachCovered:
		text += "; all the code that it runs is covered"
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
