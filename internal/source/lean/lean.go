// Package lean decodes healthy pods, which are nearly all of a large cluster, in a fraction of the usual time and memory.
// It sifts the encoded pod before decoding it: what the snapshot would drop is passed over, and what replicas have in
// common is decoded once and shared. The result is what a Builder would have made of the whole pod.
package lean

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	kjson "sigs.k8s.io/json"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/limit"
)

// heaps is a set of the heaps that a pod is sifted into.
type heaps uint8

const (
	// own is what differs between replicas, kin what differs between those of a StatefulSet or a DaemonSet, and body the rest.
	own heaps = 1 << iota
	kin
	body
	dropped heaps = 0
)

// field says what becomes of one field, which JSON calls by its name and protobuf by its number.
type field struct {
	name   string
	number uint64
	to     heaps
	// inner, if set, are the fields of its value that are treated specially. The others go to rest.
	inner []field
	rest  heaps
	// veto, if set, is true of the values that drop the whole element of the list which the field is in. Such a list has list set.
	veto func(value []byte) bool
	list bool
}

// unlisted stand for the fields that are not treated specially.
var unlisted = [...]field{dropped: {}, own: {to: own}, kin: {to: kin}, body: {to: body}}

func keep(name string, number uint64, to heaps) field {
	return field{name: name, number: number, to: to}
}

func drop(name string, number uint64) field { return keep(name, number, dropped) }

func open(name string, number uint64, to, rest heaps, inner ...field) field {
	return field{name: name, number: number, to: to, rest: rest, inner: inner}
}

func containers(name string, number uint64) field {
	return open(name, number, body, dropped,
		keep("name", 1, body),
		keep("image", 2, body),
		keep("ports", 6, body),
		keep("resources", 8, body),
		keep("restartPolicy", 24, body),
	)
}

func statuses(name string, number uint64) field {
	return open(name, number, body, dropped,
		keep("name", 1, body),
		keep("ready", 4, body),
		keep("restartCount", 5, body),
		keep("allocatedResources", 10, body),
		keep("resources", 11, body),
		open("state", 2, body, body,
			open("running", 2, body, dropped, drop("startedAt", 1)),
			open("terminated", 3, body, dropped, keep("exitCode", 1, body), keep("reason", 3, body)),
		),
	)
}

// token stands for a projected volume. Protobuf has a volume's source in a field of its own, where JSON has it inline.
var token = field{name: "projected", number: 26, veto: func([]byte) bool { return true }}

var conditionType = field{name: "type", number: 1, to: own, veto: func(value []byte) bool {
	return slices.Contains(snapshot.ImpliedByReady, string(bytes.Trim(value, `"`)))
}}

// pod says which heap each field of a pod goes to. It keeps what snapshot.Builder keeps of a healthy pod.
var pod = open("", 0, own|kin|body, dropped,
	open("metadata", 1, own|kin, kin,
		keep("name", 1, own),
		keep("uid", 5, own),
		keep("resourceVersion", 6, own),
		keep("creationTimestamp", 8, own),
		keep("deletionTimestamp", 9, own),
		keep("annotations", 12, own),
		open("managedFields", 17, own, dropped, keep("time", 4, own)),
	),
	open("spec", 2, own|kin|body, body,
		containers("containers", 2),
		containers("initContainers", 20),
		drop("ephemeralContainers", 34),
		keep("nodeName", 10, own),
		keep("hostname", 16, own),
		keep("affinity", 18, kin),
		field{name: "volumes", number: 1, to: own, rest: own, list: true, inner: []field{token, open("", 2, own, own, token)}},
	),
	open("status", 3, own|body, body,
		field{name: "conditions", number: 2, to: own, rest: own, list: true, inner: []field{conditionType}},
		keep("podIP", 6, own),
		keep("startTime", 7, own),
		drop("hostIP", 5),
		drop("podIPs", 12),
		drop("hostIPs", 16),
		statuses("containerStatuses", 8),
		statuses("initContainerStatuses", 10),
		drop("ephemeralContainerStatuses", 13),
	),
)

// sifted holds the heaps, each of which is a pod in the encoding that was read.
type sifted [3][]byte

func (s *sifted) add(to heaps, text ...byte) {
	for i := range s {
		if to&(1<<i) != 0 {
			s[i] = append(s[i], text...)
		}
	}
}

func (s *sifted) lengths() [3]int { return [3]int{len(s[0]), len(s[1]), len(s[2])} }

func (s *sifted) truncate(lengths [3]int) {
	for i, n := range lengths {
		s[i] = s[i][:n]
	}
}

var buffers = sync.Pool{New: func() any { return new(sifted) }}

// Decoder remembers what pods have had in common. It is safe for concurrent use, and serves one encoding.
type Decoder struct {
	// Default, if set, gives a pod the API's defaults.
	Default func(*corev1.Pod)
	// Lasting is true if pods come in no order, as they do in a watch, so that more has to be remembered.
	Lasting bool

	mutex   sync.RWMutex
	known   map[string]*corev1.Pod
	amounts amounts
}

// remembered bounds that memory. Replicas come one after another, so little is lost by starting afresh.
const remembered = 4096

// JSON decodes a pod from JSON that has no white space. It returns nil unless the pod is healthy and all is as expected.
func (d *Decoder) JSON(text []byte) *corev1.Pod {
	// In an outage many pods are Terminating or Pending, and would be decoded twice.
	metadata, rest, _ := bytes.Cut(text, []byte(`"spec":`))
	if bytes.Contains(metadata, []byte(`deletionTimestamp":"`)) || bytes.Contains(rest, []byte(`phase":"Pending"`)) {
		return nil
	}
	return d.decode(func(s *sifted) bool {
		rest, _ := s.jsonValue(&pod, text)
		return rest != nil && len(rest) == 0
	}, func(text []byte, into *corev1.Pod) error {
		if limit.Explosive(text) {
			return errors.ErrUnsupported
		}
		return kjson.UnmarshalCaseSensitivePreserveInts(text, into)
	})
}

// Protobuf is JSON for that encoding.
func (d *Decoder) Protobuf(message []byte) *corev1.Pod {
	return d.decode(func(s *sifted) bool {
		_, ok := s.protoMessage(&pod, message)
		return ok
	}, func(message []byte, into *corev1.Pod) error { return into.Unmarshal(message) })
}

type unmarshal = func([]byte, *corev1.Pod) error

func (d *Decoder) decode(sift func(*sifted) bool, read unmarshal) *corev1.Pod {
	s := buffers.Get().(*sifted)
	defer buffers.Put(s)
	s.truncate([3]int{})
	if !sift(s) {
		return nil
	}
	family, shared := d.common(s[1], read), d.common(s[2], read)
	if family == nil || shared == nil {
		return nil
	}
	result := *shared
	result.ObjectMeta = family.ObjectMeta
	result.Spec.Affinity = family.Spec.Affinity
	if read(s[0], &result) != nil || !snapshot.IsHealthy(&result) {
		return nil
	}
	return &result
}

func (d *Decoder) common(heap []byte, read unmarshal) *corev1.Pod {
	d.mutex.RLock()
	part := d.known[string(heap)]
	d.mutex.RUnlock()
	if part != nil {
		return part
	}
	part = new(corev1.Pod)
	if read(heap, part) != nil {
		return nil
	}
	if d.Default != nil {
		d.Default(part)
	}
	snapshot.TrimContainers(part)
	d.amounts.sharePod(part)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	most := remembered
	if d.Lasting {
		most *= 4
	}
	if d.known == nil || len(d.known) >= most {
		d.known = map[string]*corev1.Pod{}
	}
	d.known[string(heap)] = part
	return part
}
