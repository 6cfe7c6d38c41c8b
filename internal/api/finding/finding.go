// Package finding holds the result of a diagnosis. Its JSON form is a public
// contract: add fields freely, never rename or remove one.
package finding

import (
	"fmt"
	"time"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// APIVersion names the JSON format of a Report.
const APIVersion = "whystuck/v1"

// Report is a whole diagnosis.
type Report struct {
	APIVersion string `json:"apiVersion"`
	// Mode is empty for a diagnosis of what is.
	Mode Mode `json:"mode,omitempty"`
	// Now is the time as of which the evidence was diagnosed.
	Now time.Time `json:"now,omitzero"`
	// Checked counts what the question covered.
	Checked Checked `json:"checked"`
	// Contexts are the clusters that were asked, if there were several.
	Contexts []Context `json:"contexts,omitempty"`
	// Findings has the most likely root cause first. It is never nil.
	Findings []Finding `json:"findings"`
	// Rollouts are what was waited for, and TimedOut is true if the time ran out.
	Rollouts []Rollout `json:"rollouts,omitempty"`
	TimedOut bool      `json:"timedOut,omitempty"`
	// Drain is set if a drain was asked about.
	Drain *Drain `json:"drain,omitempty"`
	// Waiting lists what is not ready but still within its grace period.
	Waiting []Waiting `json:"waiting,omitempty"`
	// Inconclusive is true if something could not be checked that may be stuck (in a dump
	// cut short, behind a failing server, of an unchecked kind), so that the lack of a finding does not mean that all is well.
	Inconclusive bool `json:"inconclusive,omitempty"`
	// Unchecked lists the evidence that was needed and could not be had. It is never nil.
	Unchecked []Unchecked `json:"unchecked"`
}

// Checked counts the objects that were diagnosed.
type Checked struct {
	Pods      int `json:"pods"`
	Workloads int `json:"workloads"`
	// Objects are the documents in the manifests.
	Objects int `json:"objects,omitempty"`
}

// Context is one of several clusters, by its name in the kubeconfig.
type Context struct {
	Name    string  `json:"name"`
	Checked Checked `json:"checked"`
	// Error says why it could not be diagnosed.
	Error string `json:"error,omitempty"`
}

// Mode says what sort of question a report answers.
type Mode string

// The modes.
const (
	Predicted Mode = "check"
	Awaited   Mode = "wait"
)

// Rollout is how far one workload has got.
type Rollout struct {
	Subject Ref    `json:"subject"`
	Done    bool   `json:"done"`
	Status  string `json:"status"`
}

// Location is a place in a manifest.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Template is the Helm template or the kustomization that the file was rendered from.
	Template string `json:"template,omitempty"`
}

// Stdin is the File of standard input.
const Stdin = "stdin"

// String gives "web.yaml:12", or "shop/templates/web.yaml (stdin:12)".
func (l Location) String() string {
	if l.Template != "" {
		return fmt.Sprintf("%s (%s:%d)", l.Template, l.File, l.Line)
	}
	return fmt.Sprintf("%s:%d", l.File, l.Line)
}

// Finding is one root cause with everything that it holds up.
type Finding struct {
	// ID is stable across runs and pod replacements.
	ID string `json:"id"`
	// Context is set in a report on several clusters, in which the ID is unique only together with it.
	Context    string      `json:"context,omitempty"`
	Cause      cause.Code  `json:"cause"`
	Stage      cause.Stage `json:"stage"`
	Severity   Severity    `json:"severity"`
	Confidence Confidence  `json:"confidence"`
	// Subject is the top owner, or the culprit when several workloads share it.
	Subject Ref `json:"subject"`
	// Culprit is the object to blame, where that is not the workload's own spec.
	Culprit Ref `json:"culprit,omitzero"`
	// Location is where the subject is written, if it was read from a manifest.
	Location Location `json:"location,omitzero"`
	// Affected lists the top owners of everything that is stuck.
	Affected []Ref `json:"affected"`
	// Pods are the stuck pods, as namespace/name.
	Pods  []string  `json:"pods"`
	Since time.Time `json:"since,omitzero"`
	// Age is how long it has lasted, as kubectl writes that. Pasted text may tell it without giving a date for Since.
	Age      string     `json:"age,omitempty"`
	Summary  string     `json:"summary"`
	Detail   string     `json:"detail"`
	Evidence []Evidence `json:"evidence"`
	// Nodes covers every known node, nearest first, when an unbound pod is involved.
	Nodes []NodeGroup `json:"nodes,omitempty"`
	// Capacity has the numbers of a shortage, for the nearest nodes or for a quota.
	Capacity []Capacity `json:"capacity,omitempty"`
	// Loop is set if the pods go round in a cycle.
	Loop  *Loop `json:"loop,omitempty"`
	Fixes []Fix `json:"fixes"`
	// Next holds commands that would confirm what is still in doubt.
	Next []string `json:"next"`
}

// Ref names an object. Kind may also be Registry, Scheduler, Provisioner,
// Webhook or Cluster, which are culprits but not API objects.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Stand-ins for what pasted text does not tell. A report leaves an unknown namespace out.
const (
	UnknownNamespace = "(unknown)"
	UnknownKind      = "Workload"
)

// String gives "Deployment shop/web" or "Node node-a".
func (r Ref) String() string {
	if r.Namespace == "" || r.Namespace == UnknownNamespace {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Evidence is one thing that was seen.
type Evidence struct {
	// Source is a file and line, or an object.
	Source string `json:"source"`
	Text   string `json:"text"`
	// Object is the object that is cited, if any. It is not part of the JSON.
	Object Ref `json:"-"`
}

// SaysTheSame is true if a reader could not tell the two apart.
func (e Evidence) SaysTheSame(other Evidence) bool {
	return e.Source == other.Source && e.Text == other.Text
}

// NodeGroup is a set of nodes with the same blockers. A group with none fits the pod.
type NodeGroup struct {
	Names    []string  `json:"names"`
	Blockers []Blocker `json:"blockers"`
	// Untested is set on a group without blockers when the evidence did not allow every filter to run.
	Untested string `json:"untested,omitempty"`
}

// Blocker is one reason why a node cannot take a pod.
type Blocker struct {
	Cause  cause.Code `json:"cause"`
	Detail string     `json:"detail"`
}

// Fix is one way to fix a finding.
type Fix struct {
	Summary string `json:"summary"`
	// Commands run as they stand in a POSIX shell, in order.
	Commands []string `json:"commands,omitempty"`
	// Manifest is YAML to merge into the source of the object.
	Manifest string `json:"manifest,omitempty"`
	// Verified is true only if the fix worked in a simulation against the evidence.
	Verified bool `json:"verified"`
	// Simulated says in one sentence what the simulation of a verified fix covered, and what it did not.
	Simulated string `json:"simulated,omitempty"`
	// Outcome says how the simulation ended, and Nodes where it puts pods.
	Outcome string   `json:"outcome,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
	// Actions are the sorts of change that it makes.
	Actions []Action `json:"actions,omitempty"`
	// Note says what else to know: that a tool would undo the patch, or why a pod is deleted.
	Note string `json:"note,omitempty"`
	// Weakens is true if it removes a safeguard.
	Weakens bool `json:"weakens,omitempty"`
	Risk    Risk `json:"risk"`
}

// Waiting is something that is not ready and does not count as stuck yet.
type Waiting struct {
	Context string `json:"context,omitempty"`
	Subject Ref    `json:"subject"`
	Reason  string `json:"reason"`
	// Cause is what it would be stuck on.
	Cause cause.Code `json:"-"`
	// Until is when it will count as stuck if nothing changes.
	Until time.Time `json:"until,omitzero"`
	// Remaining is how long that is from now, as kubectl writes it.
	Remaining string `json:"remaining"`
}

// Unchecked is evidence that could not be read.
type Unchecked struct {
	Context string `json:"context,omitempty"`
	What    string `json:"what"`
	Why     string `json:"why"`
}

// NotInInput is the Why of evidence that the files did not include.
const NotInInput = "not in the input"

// KindNotChecked is the Why of an object that could be stuck, and whose kind no rule diagnoses.
const KindNotChecked = "whystuck does not check objects of this kind"

// Severity says how urgent a finding is.
type Severity string

// The severities, from the least urgent.
const (
	Warning  Severity = "warning"
	High     Severity = "high"
	Critical Severity = "critical"
)

// Rank orders severities: a more urgent one is larger, an unknown one is zero.
func (s Severity) Rank() int {
	switch s {
	case Warning:
		return 1
	case High:
		return 2
	case Critical:
		return 3
	}
	return 0
}

// ParseSeverity reads a severity's name.
func ParseSeverity(name string) (Severity, error) {
	if s := Severity(name); s.Rank() > 0 {
		return s, nil
	}
	return "", fmt.Errorf("%q is not a severity: use warning, high or critical", name)
}

// Confidence says how much of a finding was seen and how much inferred.
type Confidence string

// The confidences, from the least sure.
const (
	Possible  Confidence = "possible"
	Likely    Confidence = "likely"
	Confirmed Confidence = "confirmed"
)

// Rank orders confidences: a surer one is larger.
func (c Confidence) Rank() int {
	switch c {
	case Possible:
		return 1
	case Likely:
		return 2
	case Confirmed:
		return 3
	}
	return 0
}

// Risk says what applying a fix costs.
type Risk string

// The risks.
const (
	Safe        Risk = "safe"
	Restarts    Risk = "restarts"
	Destructive Risk = "destructive"
)
