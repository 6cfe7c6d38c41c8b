package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Scope is the question for which a saved snapshot was taken.
type Scope struct {
	// Namespace is empty for all.
	Namespace string   `json:"namespace,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	Targets   []Target `json:"targets,omitempty"`
}

// Target is an object that was asked about by name, or all of a type.
type Target struct {
	Type       string `json:"type"`
	Name       string `json:"name,omitempty"`
	APIVersion string `json:"apiVersion,omitempty"`
}

func (s Scope) String() string {
	var narrowed []string
	for _, t := range s.Targets {
		narrowed = append(narrowed, strings.TrimSuffix(t.Type+"/"+t.Name, "/"))
	}
	if s.Selector != "" {
		narrowed = append(narrowed, "-l "+s.Selector)
	}
	if len(narrowed) > 0 {
		narrowed = append(narrowed, "in")
	}
	if s.Namespace == "" {
		return strings.Join(append(narrowed, "all namespaces"), " ")
	}
	return strings.Join(append(narrowed, "namespace", s.Namespace), " ")
}

// Record is one fact of a snapshot, as it is saved. One of the fields that follow Kind is set, with those in its group.
type Record struct {
	Kind Kind `json:"kind,omitempty"`

	Object  json.RawMessage `json:"object,omitempty"`
	Unshown Field           `json:"unshown,omitempty"`

	Covered *Covered `json:"covered,omitempty"`
	Missing *Named   `json:"missing,omitempty"`
	Log     *Log     `json:"log,omitempty"`

	Attempted *Need  `json:"attempted,omitempty"`
	Failure   string `json:"failure,omitempty"`

	Undiagnosed *Undiagnosed `json:"undiagnosed,omitempty"`

	Unreadable *finding.Unchecked `json:"unreadable,omitempty"`
	Damaged    bool               `json:"damaged,omitempty"`
}

// Covered is a list that was seen.
type Covered struct {
	Namespace string `json:"namespace,omitempty"`
	Complete  bool   `json:"complete"`
}

// Undiagnosed is an Unsupported as it is saved. Its record has the object's kind, which an older release lists as not checked.
type Undiagnosed struct {
	Named
	SingledOut bool        `json:"singledOut,omitempty"`
	State      HealthState `json:"state,omitempty"`
	Sign       string      `json:"sign,omitempty"`
}

// Named is an object of a record's kind.
type Named struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Records passes on all that a snapshot knows, without what must not leave the process, until save fails.
func (s *Snapshot) Records(save func(Record) error) error {
	if !s.HasDates() || len(s.Rejected)+len(s.origins) > 0 {
		return errors.New("what was read from text cannot be saved")
	}
	censor := newCensor(s)
	saveObject := func(kind Kind, object kube.Object) error {
		text, err := json.Marshal(censor.object(object))
		if err != nil {
			return fmt.Errorf("%s: %w", RefOf(object), err)
		}
		return save(Record{Kind: kind, Object: text, Unshown: s.provenance[object].Unknown})
	}
	for _, record := range s.facts(censor) {
		if err := save(record); err != nil {
			return err
		}
	}
	for _, r := range allResources {
		for object := range r.table(s).objects() {
			if err := saveObject(r.Kind, object); err != nil {
				return err
			}
		}
	}
	for _, object := range s.CustomObjects() {
		if AddOnOf(object) != nil {
			continue
		}
		if err := saveObject(Custom, object); err != nil {
			return err
		}
	}
	return nil
}

// facts are the records that are not objects.
func (s *Snapshot) facts(censor *censor) (records []Record) {
	for _, u := range s.Unreadable {
		records = append(records, Record{Unreadable: &finding.Unchecked{What: u.What, Why: censor.output(u.Why)}, Damaged: s.Damaged})
	}
	for _, u := range s.Unsupported {
		saved := Undiagnosed{Named{u.Ref.Namespace, u.Ref.Name}, u.SingledOut, u.Health.State, censor.output(u.Health.Sign)}
		records = append(records, Record{Kind: Kind(u.Ref.Kind), Undiagnosed: &saved})
	}
	for _, need := range slices.SortedFunc(maps.Keys(s.failures), byText) {
		records = append(records, Record{Attempted: &need, Failure: censor.unusual.Text(s.failures[need])})
	}
	for _, r := range allResources {
		known := r.table(s).known()
		for _, namespace := range slices.Sorted(maps.Keys(known.coverage)) {
			if coverage := known.coverage[namespace]; coverage != Unread {
				records = append(records, Record{Kind: r.Kind, Covered: &Covered{namespace, coverage == Complete}})
			}
		}
		for _, k := range slices.SortedFunc(maps.Keys(known.missing), key.compare) {
			records = append(records, Record{Kind: r.Kind, Missing: &Named{k.namespace, k.name}})
		}
	}
	for _, k := range slices.SortedFunc(maps.Keys(s.logs), byText) {
		log := s.logs[k]
		log.Lines = strings.Split(censor.all.Mask(strings.Join(log.Lines, "\n")), "\n")
		records = append(records, Record{Log: &log})
	}
	return records
}

func byText[T any](a, b T) int { return strings.Compare(fmt.Sprintf("%#v", a), fmt.Sprintf("%#v", b)) }

// Restore adds a record. Its object, if it has one, is read by decode.
func (b *Builder) Restore(r Record, decode func([]byte, kube.Object) error) error {
	resource := cmp.Or(r.Kind.Resource(), r.Kind.AddOn())
	switch {
	case r.Log != nil:
		b.AddLog(*r.Log)
	case r.Undiagnosed != nil:
		u := r.Undiagnosed
		b.Unsupported(Unsupported{finding.Ref{Kind: string(r.Kind), Namespace: u.Namespace, Name: u.Name}, u.SingledOut, Health{u.State, u.Sign}})
	case r.Attempted != nil:
		b.Attempted(*r.Attempted, r.Failure)
	case r.Unreadable != nil && r.Damaged:
		b.Damaged(r.Unreadable.What, r.Unreadable.Why)
	case r.Unreadable != nil:
		b.Unreadable(r.Unreadable.What, r.Unreadable.Why)
	case r.Kind == "":
		return errors.New("it is no record of a snapshot")
	case resource == nil && (r.Kind != Custom || r.Object == nil):
		// A later release may save more kinds in the same format.
		b.Unreadable(string(r.Kind), "this release of whystuck does not read them")
	case r.Covered != nil && r.Covered.Complete:
		b.Cover(r.Kind, r.Covered.Namespace, Complete)
	case r.Covered != nil:
		b.Cover(r.Kind, r.Covered.Namespace, Listed)
	case r.Missing != nil:
		b.Lack(r.Kind, r.Missing.Namespace, r.Missing.Name)
	default:
		var object kube.Object = &kube.Custom{}
		if resource != nil {
			object = resource.New()
		}
		if err := decode(r.Object, object); err != nil {
			return err
		}
		b.Add(object, Provenance{Unknown: r.Unshown})
	}
	return nil
}

// Lists asks for every kind that a check of manifests may read: in a namespace, or in all if it is empty.
func Lists(namespace string) (needs []Need) {
	for _, r := range allResources {
		switch {
		case r.Kind == Ingresses:
			// They have no bearing on whether a pod can run.
		case r.Namespaced:
			needs = append(needs, List(r.Kind, namespace))
		default:
			needs = append(needs, List(r.Kind, ""))
		}
	}
	return needs
}
