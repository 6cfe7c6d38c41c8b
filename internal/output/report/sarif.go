package report

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// The parts of SARIF 2.1.0 that code scanning reads.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifRule struct {
		ID          cause.Code `json:"id"`
		Description sarifText  `json:"shortDescription"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID       cause.Code        `json:"ruleId"`
		RuleIndex    int               `json:"ruleIndex"`
		Level        string            `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations,omitempty"`
		Fingerprints map[string]string `json:"partialFingerprints"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

func level(f finding.Finding) string {
	if f.Severity == finding.Warning {
		return "warning"
	}
	return "error"
}

// place returns the file that people edit. A line of rendered output is not one of its template.
func place(at finding.Location) (file string, line int) {
	if at.Template != "" {
		return filepath.ToSlash(at.Template), 1
	}
	return filepath.ToSlash(at.File), max(1, at.Line)
}

// remark is a finding in a few lines of plain text.
func remark(f finding.Finding) string {
	lines := []string{f.Subject.String() + ": " + f.Summary}
	if f.Detail != "" {
		lines = append(lines, f.Detail)
	}
	for _, fix := range f.Fixes[:min(len(f.Fixes), 3)] {
		lines = append(lines, strings.TrimSpace("Fix: "+fix.Summary+marks(fix)+". "+outcome(fix)))
	}
	return strings.Join(lines, "\n")
}

// sarifEscaper keeps text from passing for a placeholder or a link.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", "[", `\[`, "]", `\]`)

func sarif(r *finding.Report) sarifLog {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: !r.Inconclusive}}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "whystuck", []sarifRule{}
	for _, f := range r.Findings {
		index := slices.IndexFunc(driver.Rules, func(rule sarifRule) bool { return rule.ID == f.Cause })
		if entry, _ := cause.Lookup(string(f.Cause)); index < 0 {
			index, driver.Rules = len(driver.Rules), append(driver.Rules, sarifRule{f.Cause, sarifText{entry.Meaning}})
		}
		result := sarifResult{RuleID: f.Cause, RuleIndex: index, Level: level(f), Message: sarifText{sarifEscaper.Replace(remark(f))}, Fingerprints: map[string]string{"whystuck/v1": f.ID}}
		if file, line := place(f.Location); file != "" {
			address := url.URL{Path: file}
			if filepath.IsAbs(file) {
				address.Scheme = "file"
			}
			var location sarifLocation
			location.Physical.Artifact.URI, location.Physical.Region.StartLine = address.String(), line
			result.Locations = []sarifLocation{location}
		}
		run.Results = append(run.Results, result)
	}
	for _, line := range byReason(r.Unchecked) {
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, sarifNotification{"note", sarifText{sarifEscaper.Replace("Not checked: " + line)}})
	}
	return sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}}
}
