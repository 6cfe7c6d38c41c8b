package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/check"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/manifest"
	"github.com/whystuck/whystuck/internal/source/paste"
)

type explainInput struct {
	Target    string `json:"target,omitempty" jsonschema:"a pod's name or TYPE/NAME, as deployment/web or node/node-a; leave out for everything in the namespace"`
	Namespace string `json:"namespace,omitempty" jsonschema:"a namespace, or * for all; leave out for the server's default"`
	Selector  string `json:"selector,omitempty" jsonschema:"diagnose only what has these labels, as app=web"`
}

const everyNamespace = "*"

func (t *tools) explain(ctx context.Context, in explainInput) (*finding.Report, error) {
	cluster, namespace, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	q := t.Question
	if q.Scope, err = t.scope(in, namespace); err != nil {
		return nil, err
	}
	if q.Scope.Targets, err = cluster.Resolve(ctx, q.Scope.Targets); err != nil {
		return nil, err
	}
	s, err := cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need { return diagnose.Lacking(ctx, s, q) })
	if err != nil {
		return nil, err
	}
	return diagnose.Run(ctx, s, q)
}

func (t *tools) scope(in explainInput, usual string) (s scope.Scope, err error) {
	if in.Selector != "" {
		if s.Selector, err = labels.Parse(in.Selector); err != nil {
			return s, fmt.Errorf("selector %q: %w", in.Selector, err)
		}
	}
	if in.Target != "" {
		if s.Targets, err = scope.ParseTargets([]string{in.Target}); err != nil {
			return s, err
		}
	}
	if len(t.Namespaces) > 0 {
		usual = ""
	}
	for _, target := range s.Targets {
		switch r := snapshot.ResourceCalled(target.Type); {
		case r == nil || r.Namespaced:
		case r.Kind == snapshot.Namespaces && target.Name != "":
			in.Namespace = target.Name
		case r.Kind == snapshot.Namespaces && len(t.Namespaces) > 0:
			return s, t.confined()
		default:
			usual = ""
		}
	}
	switch namespace := cmp.Or(in.Namespace, usual, everyNamespace); {
	case namespace != everyNamespace:
		s.Namespace, err = namespace, t.mayAsk(namespace)
	case len(t.Namespaces) == 1:
		s.Namespace = t.Namespaces[0]
	default:
		s.Several = t.Namespaces
	}
	return s, err
}

func validNamespace(name string) error {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q is not the name of a namespace", name)
	}
	return nil
}

func (t *tools) mayAsk(namespace string) error {
	if len(t.Namespaces) > 0 && !slices.Contains(t.Namespaces, namespace) {
		return t.confined()
	}
	return validNamespace(namespace)
}

func (t *tools) confined() error {
	return fmt.Errorf("this server answers only about these namespaces: %s", strings.Join(t.Namespaces, ", "))
}

type textInput struct {
	Text      string `json:"text" jsonschema:"the text itself, never the path of a file"`
	Namespace string `json:"namespace,omitempty" jsonschema:"diagnose only this namespace, which is also that of text that names none"`
}

func (t *tools) diagnoseText(ctx context.Context, in textInput) (*finding.Report, error) {
	if err := validNamespace(in.Namespace); err != nil {
		return nil, err
	}
	s, err := files.Load(ctx, []string{files.Stdin}, files.Options{Stdin: strings.NewReader(in.Text), Plain: true, Paste: paste.Options{Namespace: in.Namespace}})
	if err != nil {
		return nil, err
	}
	// The text may be from any cluster, so its commands are not aimed at the server's.
	return diagnose.Run(ctx, s, rule.Question{Scope: scope.Scope{Namespace: in.Namespace}, Thresholds: t.Question.Thresholds, NoLogs: t.Question.NoLogs})
}

type manifestsInput struct {
	Manifests string `json:"manifests" jsonschema:"the YAML or JSON itself, never the path of a file; render Helm charts and kustomizations first"`
	Namespace string `json:"namespace,omitempty" jsonschema:"the namespace of objects that name none"`
	Offline   bool   `json:"offline,omitempty" jsonschema:"check against no cluster"`
}

func (t *tools) checkManifests(ctx context.Context, in manifestsInput) (_ *finding.Report, err error) {
	if err := validNamespace(in.Namespace); err != nil {
		return nil, err
	}
	load := func(usual string) ([]*manifest.Document, error) {
		return manifest.Load(manifest.Input{Paths: []string{files.Stdin}, Stdin: strings.NewReader(in.Manifests), Namespace: cmp.Or(in.Namespace, usual, metav1.NamespaceDefault)})
	}
	r := check.Request{Question: t.Question}
	if in.Offline || t.Connect == nil {
		if r.Documents, err = load(""); err != nil {
			return nil, err
		}
		return check.Run(ctx, r)
	}
	cluster, namespace, err := t.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; set offline to check without a cluster", err)
	}
	if len(t.Namespaces) > 0 && !slices.Contains(t.Namespaces, namespace) {
		namespace = t.Namespaces[0]
	}
	if r.Documents, err = load(namespace); err != nil {
		return nil, err
	}
	for _, d := range r.Documents {
		if d.Ref.Namespace != "" && len(t.Namespaces) > 0 && !slices.Contains(t.Namespaces, d.Ref.Namespace) {
			return nil, fmt.Errorf("cannot check %s: %w", d.Ref, t.confined())
		}
	}
	r.Admission = cluster
	if len(t.Namespaces) == 0 {
		r.StandIn = metav1.NamespaceDefault
	}
	if r.Cluster, err = cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need { return check.Lacking(s, r.Documents) }); err != nil {
		return nil, err
	}
	return check.Run(ctx, r)
}

type drainInput struct {
	Nodes              []string `json:"nodes" jsonschema:"the names of the nodes that would be drained together"`
	Force              bool     `json:"force,omitempty" jsonschema:"as for kubectl drain: pods without a controller may be lost"`
	DeleteEmptyDirData bool     `json:"deleteEmptyDirData,omitempty" jsonschema:"as for kubectl drain: the data in emptyDir volumes may be lost"`
}

func (t *tools) checkDrain(ctx context.Context, in drainInput) (*finding.Report, error) {
	if len(t.Namespaces) > 0 {
		return nil, fmt.Errorf("a drain concerns every namespace, and %w", t.confined())
	}
	if len(in.Nodes) == 0 || slices.Contains(in.Nodes, "") {
		return nil, errors.New("give the names of the nodes to drain")
	}
	cluster, _, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(in.Nodes)
	d := check.Drain{Nodes: slices.Compact(in.Nodes), Force: in.Force, DeleteEmptyDirData: in.DeleteEmptyDirData, Evict: cluster.TryEvict, Question: t.Question}
	if d.Cluster, err = cluster.Load(ctx, d.Lacking); err != nil {
		return nil, err
	}
	return d.Run(ctx)
}
