// Package report writes a diagnosis for people and for programs.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/output/web"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Format is a form of output.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	YAML     Format = "yaml"
	Markdown Format = "markdown"
	HTML     Format = "html"
	SARIF    Format = "sarif"
	GitHub   Format = "github"
)

// CauseFormats lists the formats of the catalogue.
var CauseFormats = []Format{Text, JSON, YAML, Markdown}

// Formats lists the formats that every report has.
var Formats = append(slices.Clone(CauseFormats), HTML)

// CheckFormats adds those that point into manifests.
var CheckFormats = append(slices.Clone(Formats), SARIF, GitHub)

// ParseFormat reads a format's name, which must be one of those allowed.
func ParseFormat(name string, allowed []Format) (Format, error) {
	if name == "md" {
		name = string(Markdown)
	}
	if slices.Contains(allowed, Format(name)) {
		return Format(name), nil
	}
	return "", fmt.Errorf("%q is not an output format: use %s", name, strings.Join(Names(allowed), ", "))
}

// Names returns the formats' names.
func Names(formats []Format) []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = string(f)
	}
	return names
}

// Options say how to write.
type Options struct {
	Format Format
	// Width is where text is wrapped, or 0 for nowhere.
	Width  int
	Colour bool
	// Full gives every finding in full, however many there are.
	Full bool
	// Dated is true if the report is as of its evidence and not of the clock.
	Dated bool
}

// Write writes the report.
func Write(w io.Writer, r *finding.Report, o Options) error {
	switch o.Format {
	case JSON, YAML:
		return Encode(w, r, o.Format)
	case SARIF:
		return Encode(w, sarif(r), JSON)
	case HTML:
		plain := text(r, Options{Width: 120, Full: true, Dated: o.Dated})
		return web.Write(w, web.Saved{Report: r, Verdict: verdict(r), Note: asOf(r, o), Plain: plain})
	case GitHub:
		_, err := io.WriteString(w, annotations(r))
		return err
	case Markdown:
		_, err := io.WriteString(w, markdown(r, o))
		return err
	}
	_, err := io.WriteString(w, text(r, o))
	return err
}

// Encode writes any value as JSON or YAML.
func Encode[T any](w io.Writer, value T, format Format) error {
	if format == YAML {
		encoded, err := yaml.Marshal(value)
		if err == nil {
			_, err = w.Write(encoded)
		}
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// facts gives "critical · stuck 2d10h · confirmed · 3 pods".
func facts(f finding.Finding) string {
	parts := []string{string(f.Severity)}
	if f.Age != "" {
		parts = append(parts, "stuck "+f.Age)
	}
	parts = append(parts, string(f.Confidence))
	if len(f.Pods) > 1 {
		parts = append(parts, phrase.Count(len(f.Pods), "pod"))
	}
	return strings.Join(parts, " · ")
}

// in puts the cluster before a name, in a report on several.
func in(context, name string) string {
	if context == "" {
		return name
	}
	return "[" + context + "] " + name
}

// verdict is the report in one sentence.
func verdict(r *finding.Report) string {
	switch r.Mode {
	case finding.Predicted:
		return prediction(r)
	case finding.Awaited:
		return ending(r)
	}
	checked := phrase.Count(r.Checked.Pods, "pod")
	if r.Checked.Workloads > 0 {
		checked += " and " + phrase.Count(r.Checked.Workloads, "workload")
	}
	if answered := slices.DeleteFunc(slices.Clone(r.Contexts), func(c finding.Context) bool { return c.Error != "" }); len(answered) < len(r.Contexts) {
		checked += fmt.Sprintf(" in %d of %d contexts", len(answered), len(r.Contexts))
	} else if len(answered) > 0 {
		checked += " in " + phrase.Count(len(answered), "context")
	}
	unreadable := slices.ContainsFunc(r.Unchecked, func(u finding.Unchecked) bool { return u.Why != finding.NotInInput && u.Why != finding.KindNotChecked })
	switch {
	case len(r.Findings) > 0 && r.Checked == finding.Checked{}:
		return phrase.Count(len(r.Findings), "finding") + "."
	case len(r.Findings) > 0:
		return fmt.Sprintf("%s among %s.", phrase.Count(len(r.Findings), "finding"), checked)
	case r.Inconclusive && r.Checked == finding.Checked{} && len(r.Contexts) == 0:
		return "Cannot tell: nothing could be checked."
	case r.Inconclusive:
		return fmt.Sprintf("Cannot tell: not everything could be checked. Nothing was found among %s.", checked)
	case unreadable:
		return fmt.Sprintf("Nothing is stuck in what could be read: %s.", checked)
	case len(r.Waiting) > 0:
		return fmt.Sprintf("Nothing is stuck yet among %s.", checked)
	}
	return fmt.Sprintf("Nothing is stuck among %s.", checked)
}

func prediction(r *finding.Report) string {
	if r.Drain != nil {
		return drained(r)
	}
	checked := phrase.Count(r.Checked.Objects, "object")
	if r.Checked.Workloads > 0 {
		checked += ", with " + phrase.Count(r.Checked.Workloads, "workload")
	}
	switch {
	case len(r.Findings) > 0:
		return fmt.Sprintf("%s among %s, if applied.", phrase.Count(len(r.Findings), "finding"), checked)
	case r.Inconclusive:
		return fmt.Sprintf("Cannot tell: part of the evidence could not be read. Nothing was found among %s.", checked)
	case len(r.Unchecked) > 0:
		return fmt.Sprintf("Nothing would get stuck among %s, as far as could be checked.", checked)
	}
	return fmt.Sprintf("Nothing would get stuck among %s.", checked)
}

func unfinished(r *finding.Report) (texts []string) {
	for _, rollout := range r.Rollouts {
		if !rollout.Done {
			texts = append(texts, fmt.Sprintf("%s (%s)", rollout.Subject, rollout.Status))
		}
	}
	return texts
}

func ending(r *finding.Report) string {
	switch open := unfinished(r); {
	case len(open) == 0 && len(r.Rollouts) == 1:
		return r.Rollouts[0].Subject.String() + " is done."
	case len(open) == 0:
		return fmt.Sprintf("All %d rollouts are done.", len(r.Rollouts))
	case r.TimedOut:
		return "The time is up. Not done: " + phrase.List(open, 10) + "."
	default:
		return "Waiting longer will not help. Not done: " + phrase.List(open, 10) + "."
	}
}

// byReason joins what went unchecked for the same reason: "nodes, events in shop: forbidden".
func byReason(unchecked []finding.Unchecked) (lines []string) {
	var reasons []string
	whats := map[string][]string{}
	for _, u := range unchecked {
		if whats[u.Why] == nil {
			reasons = append(reasons, u.Why)
		}
		whats[u.Why] = append(whats[u.Why], in(u.Context, u.What))
	}
	for _, why := range reasons {
		lines = append(lines, phrase.List(whats[why], 12)+": "+why)
	}
	return lines
}

func blockers(group finding.NodeGroup) string {
	details := make([]string, len(group.Blockers))
	for i, b := range group.Blockers {
		details[i] = b.Detail
	}
	switch {
	case len(details) > 0:
		return strings.Join(details, " · ")
	case group.Untested != "":
		return "unknown; not tested: " + group.Untested
	}
	return "fits"
}

func wait(w finding.Waiting) string {
	return fmt.Sprintf("%s; it will count as stuck in %s", w.Reason, w.Remaining)
}

// asOf says which moment a report on files is about.
func asOf(r *finding.Report, o Options) string {
	if !o.Dated || r.Now.IsZero() || len(r.Waiting) == 0 || r.Inconclusive {
		return ""
	}
	return fmt.Sprintf("This holds as of %s, the newest time in the evidence. If it was taken later, say when with --now.", r.Now.Format("2006-01-02T15:04:05Z07:00"))
}
