package rule

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// Verdict is what one rule finds about one subject. Correlation makes findings of verdicts.
type Verdict struct {
	// Cause is empty if the subject is not stuck and no later rule should look at it.
	Cause      cause.Code
	Confidence finding.Confidence
	// Severity is empty to have it follow from what the workload still serves.
	Severity finding.Severity
	Culprit  finding.Ref
	Location finding.Location
	// Shared makes one finding of all verdicts with this cause, culprit and Variant, whatever their workload.
	Shared  bool
	Variant string

	// Since is when the trouble began, and Grace how long it may last before it counts.
	Since time.Time
	Grace time.Duration
	// Awaiting says what the subject waits for while within Grace.
	Awaiting string

	// Vague is true if the verdict names only a symptom. It gives way to a fuller one about a replica in the same state.
	Vague bool
	// LastResort drops the verdict if anything else is said about the same workload.
	LastResort bool
	// GaveUp is true if a controller has given up on the workload, which is then stuck even while a pod is within its grace period.
	GaveUp bool
	// PartOf folds the verdict into the finding about one of these objects, if there is one.
	PartOf []finding.Ref
	// Behind ranks the verdict after the findings about these objects, which may be its cause.
	Behind []finding.Ref
	// NoSearch is true if a change that lets the pods run would be no fix, so that none is to be sought.
	NoSearch bool

	// WaitsFor is what the summary says the subject waits for, if SetWaitsFor wrote it.
	WaitsFor string

	Summary  string
	Detail   []string
	Evidence []finding.Evidence
	Nodes    []finding.NodeGroup
	Capacity []finding.Capacity
	Loop     *finding.Loop
	Fixes    []finding.Fix
	Next     []string

	pass *Pass
	// hidden are texts that hold a secret, each followed by what to show instead.
	hidden []string
	// citesCurrentEvent is true if the evidence has a message that is recent or undated.
	citesCurrentEvent bool
}

// Verdict starts a confirmed verdict.
func (p *Pass) Verdict(code cause.Code, since time.Time) *Verdict {
	return &Verdict{Cause: code, Confidence: finding.Confirmed, Since: since, pass: p}
}

// NotStuck is the verdict that ends the diagnosis of a subject with no finding.
func NotStuck() *Verdict { return &Verdict{} }

// Due is true once the grace period is over, or if nobody knows when it began.
func (v *Verdict) Due() bool {
	if v.Cause == "" {
		return false
	}
	return v.Grace == 0 || v.Since.IsZero() || v.pass.Now.Sub(v.Since) >= v.Grace
}

// Hide keeps a text that may hold a secret out of the verdict, whichever of its parts quotes that.
func (v *Verdict) Hide(text, standIn string) {
	if text != "" {
		v.hidden = append(v.hidden, text, standIn)
	}
}

// Finish finishes a verdict about a subject, which is nil if that no longer exists.
func (v *Verdict) Finish(subject kube.Object) {
	pod, isPod := subject.(*corev1.Pod)
	ageUnknown := isPod && !v.pass.Shows(subject, snapshot.Age)
	if ageUnknown && v.Grace > 0 && !v.Due() {
		v.Since = time.Time{}
	}
	if v.Grace > 0 && v.Since.IsZero() {
		v.LimitConfidence(finding.Possible)
		v.AddDetail("the evidence does not show when this began; if that was less than %s ago, it may still resolve by itself", phrase.Duration(v.Grace))
	}
	// A state that is only inferred confirms nothing, unless a message that still holds names the cause.
	// A pod that has ended stays so, however old the message.
	messageHolds := v.citesCurrentEvent || (isPod && kube.PodFinished(pod))
	if v.pass.Knowledge(subject, snapshot.Phase) == snapshot.Inferred && !messageHolds {
		v.LimitConfidence(finding.Likely)
	}
	v.hideSecrets()
}

func (v *Verdict) hideSecrets() {
	hide := strings.NewReplacer(v.hidden...)
	mask := func(text *string) { *text = hide.Replace(*text) }
	mask(&v.Summary)
	mask(&v.WaitsFor)
	for i := range v.Detail {
		mask(&v.Detail[i])
	}
	for i := range v.Evidence {
		mask(&v.Evidence[i].Text)
	}
	for i := range v.Fixes {
		mask(&v.Fixes[i].Summary)
	}
}

// MarkVague marks the verdict as vague, with at most that confidence.
func (v *Verdict) MarkVague(c finding.Confidence) {
	v.LimitConfidence(c)
	v.Vague = true
}

// AllowTime gives the subject time. The longest allowance counts.
func (v *Verdict) AllowTime(grace time.Duration, format string, args ...any) {
	if grace > v.Grace {
		v.Grace = grace
		v.Awaiting = fmt.Sprintf(format, args...)
	}
}

// LimitConfidence lowers the confidence.
func (v *Verdict) LimitConfidence(c finding.Confidence) {
	if c.Rank() < v.Confidence.Rank() {
		v.Confidence = c
	}
}

// SetSharedCulprit blames an object that other workloads may be stuck on too. The summary must then hold for all of them.
func (v *Verdict) SetSharedCulprit(culprit finding.Ref) {
	if culprit.Name != "" {
		v.Culprit = culprit
		v.Shared = true
	}
}

// SetSummary sets the summary, as one sentence.
func (v *Verdict) SetSummary(format string, args ...any) {
	v.Summary = sentence(format, args...)
	v.WaitsFor = ""
}

// SetWaitsFor sets a summary that says what the subject waits for, so that a finding about another object can say it too.
func (v *Verdict) SetWaitsFor(format string, args ...any) {
	what := fmt.Sprintf(format, args...)
	v.SetSummary("it waits for %s", what)
	v.WaitsFor = what
}

// AddDetail adds a sentence to the detail.
func (v *Verdict) AddDetail(format string, args ...any) {
	v.Detail = append(v.Detail, sentence(format, args...))
}

// Cite adds something that an object shows to the evidence.
func (v *Verdict) Cite(object kube.Object, format string, args ...any) {
	v.cite(finding.Evidence{Source: v.pass.Source(object), Text: fmt.Sprintf(format, args...), Object: snapshot.RefOf(object)})
}

func (v *Verdict) cite(evidence finding.Evidence) {
	if !slices.ContainsFunc(v.Evidence, evidence.SaysTheSame) {
		v.Evidence = append(v.Evidence, evidence)
	}
}

// CiteEvent adds an event to the evidence.
func (v *Verdict) CiteEvent(e snapshot.Event) {
	v.citesCurrentEvent = v.citesCurrentEvent || v.pass.Current(e)
	// A rule may quote a part of the message, in which a credential has lost its label.
	for _, credential := range redact.Credentials(e.Message) {
		v.Hide(credential, redact.Mask)
	}
	text := e.Reason
	if e.Count > 1 {
		text += fmt.Sprintf(" ×%d", e.Count)
	}
	if !e.Last.IsZero() {
		text += "," + v.pass.Ago(e.Last)
	}
	oneLine := strings.Join(strings.Fields(v.pass.EventText(e)), " ")
	v.cite(finding.Evidence{Source: v.pass.SourceOfEvent(e), Text: text + ": " + phrase.Clip(oneLine, 700), Object: e.About()})
}

// CiteLog adds the last lines of a log to the evidence.
func (v *Verdict) CiteLog(log snapshot.Log, lines int) {
	kept := slices.Clone(log.Lines[max(0, len(log.Lines)-lines):])
	for i := range kept {
		kept[i] = phrase.Clip(kept[i], 300)
	}
	v.cite(finding.Evidence{Source: log.Source(), Text: strings.Join(kept, "\n")})
}

// AddFix adds a fix, to which WithCommands can give commands.
func (v *Verdict) AddFix(risk finding.Risk, format string, args ...any) Advice {
	v.Fixes = append(v.Fixes, finding.Fix{Summary: phrase.Capital(fmt.Sprintf(format, args...)), Risk: risk})
	return Advice{&v.Fixes[len(v.Fixes)-1]}
}

// AddWeakeningFix adds a fix that removes a safeguard.
func (v *Verdict) AddWeakeningFix(format string, args ...any) Advice {
	advice := v.AddFix(finding.Destructive, format, args...)
	advice.fix.Weakens = true
	return advice
}

// Advice is the fix that was added last.
type Advice struct{ fix *finding.Fix }

// WithAction says what sort of change the advice is, so that a patch of that sort can take its place.
func (a Advice) WithAction(action finding.Action) Advice {
	a.fix.Actions = []finding.Action{action}
	a.fix.Rate()
	return a
}

// WithManifest gives the fix its YAML.
func (a Advice) WithManifest(manifest string) { a.fix.Manifest = manifest }

// WithCommands gives the fix its commands. Empty ones, which stand for an object with no known name, are left out.
func (a Advice) WithCommands(commands ...string) {
	if !slices.Contains(commands, "") {
		a.fix.Commands = commands
	}
}

// ToConfirm adds commands that would confirm the cause.
func (v *Verdict) ToConfirm(commands ...string) {
	for _, command := range commands {
		if command != "" && !slices.Contains(v.Next, command) {
			v.Next = append(v.Next, command)
		}
	}
}

// sentence formats one sentence. One that begins with a name from the cluster keeps that name's case.
func sentence(format string, args ...any) string {
	text := strings.TrimSpace(fmt.Sprintf(format, args...))
	if !strings.HasPrefix(format, "%") || phrase.BeginsPlainly(text) {
		text = phrase.Capital(text)
	}
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
