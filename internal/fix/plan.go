// Package fix treats fixes as data. A plan is a set of patches, from which follow
// the snapshot to simulate, the commands to run and the YAML to put in the source.
package fix

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Change is one step of a fix.
type Change struct {
	Action finding.Action
	// Summary is a clause in the imperative.
	Summary string
	// Edit is applied to a copy of each of the targets.
	Targets []finding.Ref
	Edit    func(kube.Object)
	// Restart is true if a Deployment has to start a new rollout, even if its template stays as it is.
	Restart bool
	// Create are new objects.
	Create []kube.Object
	// Sketch, if set, stands for Create in the manifest.
	Sketch []kube.Object
}

// EditSpec makes an edit of the pod spec of any workload, or of a bare pod.
func EditSpec(edit func(*corev1.PodSpec)) func(kube.Object) {
	return func(object kube.Object) {
		if pod, ok := object.(*corev1.Pod); ok {
			edit(&pod.Spec)
		} else if w, ok := kube.WorkloadOf(object); ok {
			edit(&w.Template.Spec)
		}
	}
}

// Situation is what a plan is made for.
type Situation struct {
	*snapshot.Snapshot
	// Workloads are those that are stuck.
	Workloads []finding.Ref
	// Refused is true if their controllers have been failing to create pods.
	Refused bool
	// Unapplied are objects that are only in a manifest, so that no command can change them.
	Unapplied map[finding.Ref]bool
	// Stamp differs from one run to the next.
	Stamp string
}

// Plan is some changes with all that has to go with them.
type Plan struct {
	Situation
	Changes []Change
	// After is the snapshot with the changes.
	After *snapshot.Snapshot
	// Deleted are the pods that the commands delete.
	Deleted []*corev1.Pod

	edits []*edit
	// toDelete are pods and Jobs, toRerun are CronJobs to start now, and toWake are workloads whose controllers are backing off.
	toDelete, toRerun, toWake []finding.Ref
}

// edit is all that a plan does to one object.
type edit struct {
	ref           finding.Ref
	before, after kube.Object
	// patch leads from the one to the other.
	patch fields
	// recreate is true if the fields are immutable.
	recreate bool
	// restart is true if a Deployment needs a new ReplicaSet, although its template stays as it is.
	restart bool
}

func (e *edit) changesTemplate() bool {
	return !kube.SameTemplate(kube.TemplateOf(e.before), kube.TemplateOf(e.after))
}

// New makes the plan. It fails if a change is for an object that is not fully known, or makes one invalid.
func New(s Situation, changes []Change) (*Plan, error) {
	p := &Plan{Situation: s, Changes: changes}
	var overlay snapshot.Overlay
	for _, change := range changes {
		overlay.Put = append(overlay.Put, change.Create...)
		if err := p.apply(change); err != nil {
			return nil, err
		}
	}
	for _, workload := range s.Workloads {
		p.makeControllerAct(workload)
	}
	for _, e := range p.edits {
		e.patch = diff(e.before, e.after)
		if err := e.validate(); err != nil {
			return nil, err
		}
		if e.ref.Kind == "PersistentVolumeClaim" {
			e.recreate = true
		}
		overlay.Put = append(overlay.Put, e.after)
	}
	p.wakeAfterAdmissionChanges()
	p.After = s.With(overlay)
	return p, nil
}

func (p *Plan) apply(change Change) error {
	for _, target := range change.Targets {
		e := p.editOf(target)
		if e == nil {
			before := p.Find(target)
			if before == nil || snapshot.ResourceOf(before) == nil || !p.Shows(before, snapshot.Spec) {
				return fmt.Errorf("%s is not in the evidence in full", target)
			}
			e = &edit{ref: snapshot.RefOf(before), before: before, after: snapshot.Copy(before)}
			p.edits = append(p.edits, e)
		}
		change.Edit(e.after)
	}
	return nil
}

func (p *Plan) editOf(ref finding.Ref) *edit {
	for _, e := range p.edits {
		if e.ref == ref {
			return e
		}
	}
	return nil
}

// clusterEdits returns the edits that commands make, which leaves out those to a manifest.
func (p *Plan) clusterEdits() []*edit {
	return slices.DeleteFunc(slices.Clone(p.edits), func(e *edit) bool { return p.Unapplied[e.ref] })
}

func (p *Plan) isWorkload(ref finding.Ref) bool { return slices.Contains(p.Workloads, ref) }

// hasSource is false of nodes and of owned pods, which have no file that people edit.
func (p *Plan) hasSource(ref finding.Ref) bool {
	return ref.Kind != "Node" && (ref.Kind != "Pod" || p.isWorkload(ref))
}

// created returns the objects that the commands create. No command adds a node.
func (p *Plan) created() (objects []kube.Object) {
	for _, change := range p.Changes {
		for _, object := range change.Create {
			if _, isNode := object.(*corev1.Node); !isNode {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// Written returns the objects that the commands create or change.
func (p *Plan) Written() []kube.Object {
	objects := p.created()
	for _, e := range p.clusterEdits() {
		objects = append(objects, e.after)
	}
	return objects
}

// removed returns the objects that the commands delete, even if only to create them again.
func (p *Plan) removed() (objects []kube.Object) {
	for _, e := range p.clusterEdits() {
		if e.recreate {
			objects = append(objects, e.before)
		}
	}
	for _, ref := range p.toDelete {
		if object := p.Find(ref); object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// Finalizer is a finalizer of one object.
type Finalizer struct {
	Name   string
	Object finding.Ref
}

// BlockingFinalizers returns the finalizers on what the commands delete, other than Kubernetes' own.
// A command waits for as long as they stay.
func (p *Plan) BlockingFinalizers() (finalizers []Finalizer) {
	for _, object := range p.removed() {
		for _, name := range object.GetFinalizers() {
			if _, builtIn := message.Finalizer(name); !builtIn {
				finalizers = append(finalizers, Finalizer{name, snapshot.RefOf(object)})
			}
		}
	}
	return finalizers
}
