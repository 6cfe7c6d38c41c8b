// Package whystuck finds why Kubernetes workloads are stuck. It is the same
// diagnosis that the whystuck command gives: load evidence from files or from a
// cluster, then diagnose it. It only reads, and the same evidence gives the same report.
package whystuck

import (
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/live"
)

// The types of a report. Their JSON form is that of `whystuck -o json`, which docs/json.md describes.
type (
	Report     = finding.Report
	Checked    = finding.Checked
	Finding    = finding.Finding
	Ref        = finding.Ref
	Evidence   = finding.Evidence
	NodeGroup  = finding.NodeGroup
	Blocker    = finding.Blocker
	Capacity   = finding.Capacity
	Amount     = finding.Amount
	Fix        = finding.Fix
	Waiting    = finding.Waiting
	Unchecked  = finding.Unchecked
	Severity   = finding.Severity
	Confidence = finding.Confidence
	Risk       = finding.Risk
	Action     = finding.Action
	Location   = finding.Location
	Loop       = finding.Loop
	LoopStep   = finding.LoopStep
	Moment     = finding.Moment
	Cause      = cause.Code
	Stage      = cause.Stage
)

// Options narrow a diagnosis. The zero value asks about everything.
type Options struct {
	// Namespace is empty for all.
	Namespace string
	// Selector is a label selector, as kubectl's -l takes it.
	Selector string
	// Targets are pod names and TYPE/NAME, as on the command line.
	Targets []string
	// Now is the time to diagnose as of. By default it is when the evidence was taken.
	Now time.Time
	// NoLogs keeps containers' logs from being read or quoted.
	NoLogs bool
}

func (o Options) question() (q rule.Question, err error) {
	q = rule.Question{Scope: scope.Scope{Namespace: o.Namespace}, Now: o.Now, NoLogs: o.NoLogs, Thresholds: rule.DefaultThresholds()}
	if o.Selector != "" {
		if q.Scope.Selector, err = labels.Parse(o.Selector); err != nil {
			return q, err
		}
	}
	q.Scope.Targets, err = scope.ParseTargets(o.Targets)
	return q, err
}

// Snapshot is evidence about one cluster. It is safe for concurrent use.
type Snapshot struct{ evidence *snapshot.Snapshot }

// Load reads files, folders and archives, as `whystuck -f` does.
func Load(ctx context.Context, paths ...string) (*Snapshot, error) {
	return wrap(files.Load(ctx, paths, files.Options{}))
}

// Read is Load for one stream.
func Read(ctx context.Context, r io.Reader) (*Snapshot, error) {
	return wrap(files.Load(ctx, []string{files.Stdin}, files.Options{Stdin: r}))
}

// LoadCluster reads what a diagnosis with these options needs from a cluster. Diagnose it with the same options.
func LoadCluster(ctx context.Context, config *rest.Config, options Options) (*Snapshot, error) {
	q, err := options.question()
	if err != nil {
		return nil, err
	}
	cluster, err := live.Connect(config)
	if err != nil {
		return nil, err
	}
	if q.Scope.Targets, err = cluster.Resolve(ctx, q.Scope.Targets); err != nil {
		return nil, err
	}
	return wrap(cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need { return diagnose.Lacking(ctx, s, q) }))
}

func wrap(s *snapshot.Snapshot, err error) (*Snapshot, error) {
	if err != nil {
		return nil, err
	}
	return &Snapshot{s}, nil
}

// Diagnose finds what is stuck in the evidence. It fails if there is nothing to diagnose, or the pods could not be read.
func Diagnose(ctx context.Context, s *Snapshot, options Options) (*Report, error) {
	q, err := options.question()
	if err != nil {
		return nil, err
	}
	return diagnose.Run(ctx, s.evidence, q)
}
