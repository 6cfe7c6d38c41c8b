package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/limit"
)

// Decoded is one object with what its text left out.
type Decoded struct {
	Object     kube.Object
	Provenance snapshot.Provenance
	// Health is what the object's own status says, if it is of a kind that no rule diagnoses.
	Health snapshot.Health
}

// Unsupported is false if a rule diagnoses the object's kind, or objects of that kind cannot be stuck.
func (d Decoded) Unsupported() (snapshot.Unsupported, bool) {
	if !snapshot.IsUnsupported(d.Object) {
		return snapshot.Unsupported{}, false
	}
	return snapshot.Unsupported{Ref: snapshot.RefOf(d.Object), SingledOut: true, Health: d.Health}, true
}

// objectError is an object of a known kind with a field of the wrong form.
type objectError struct {
	kind string
	err  error
}

func (e *objectError) Error() string { return fmt.Sprintf("a %s cannot be read: %v", e.kind, e.err) }

func (e *objectError) Unwrap() error { return e.err }

// errNoKind is valid JSON or YAML that is not an API object.
var errNoKind = errors.New("it has no kind")

// envelope is the outside of an object or a list.
type envelope struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name     string `json:"name"`
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
	// bare is an array with nothing around it, as older support bundles and jq write.
	bare bool
}

// elementKind is "Pod" for a PodList, and empty for a List.
func (e envelope) elementKind() string {
	kind, _ := strings.CutSuffix(e.Kind, "List")
	return kind
}

func decodePiece(p piece) decoded {
	d := decoded{piece: p}
	if p.log != nil {
		return d
	}
	text, err := p.asJSON()
	if err != nil {
		d.err = err
		return d
	}
	if pod := p.healthyPod(text); pod != nil {
		d.objects = []Decoded{{Object: pod}}
		d.release()
		return d
	}
	d.objects, d.list, d.err = p.decodeJSON(text)
	if p.item {
		d.list = nil
	}
	// In an outage, a large part of the pods is not healthy.
	for _, decoded := range d.objects {
		if pod, isPod := decoded.Object.(*corev1.Pod); isPod && p.pods != nil {
			p.pods.ShareAmounts(pod)
		}
	}
	return d
}

func (p piece) asJSON() ([]byte, error) {
	if !p.yaml {
		return p.text, limit.Values(p.text)
	}
	text, err := limit.YAMLToJSON(p.text)
	if p.item {
		// With its dash, an element is a list of one.
		text = bytes.TrimSuffix(bytes.TrimPrefix(text, []byte("[")), []byte("]"))
	}
	return text, err
}

// release gives the piece's text back for reuse.
func (p *piece) release() {
	if p.buffer != nil {
		buffers.Put(p.buffer)
	}
	p.text = nil
	p.buffer = nil
}

func (p piece) decodeJSON(text []byte) ([]Decoded, *envelope, error) {
	switch {
	case p.envelope && string(text) == "null":
		return nil, &envelope{}, nil
	case bytes.HasPrefix(text, []byte("[")):
		list := &envelope{bare: true}
		if err := json.Unmarshal(text, &list.Items); err != nil {
			return nil, list, err
		}
		objects, err := decodeItems(*list)
		return objects, list, err
	case bytes.HasPrefix(text, []byte("{")):
		within := envelope{TypeMeta: metav1.TypeMeta{APIVersion: p.listVersion, Kind: p.listKind}}
		return decodeValue(text, within, p.envelope)
	}
	return nil, nil, nil
}

// isPod tells without parsing. It is false of a pod that is laid out in an unusual way.
func (p piece) isPod(text []byte) bool {
	if meta, typed := leadingType(text); typed {
		return meta == metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	}
	return p.listKind == "PodList" && bytes.HasPrefix(text, []byte(`{"metadata":`))
}

func (p piece) healthyPod(text []byte) *corev1.Pod {
	if p.pods == nil || !p.isPod(text) {
		return nil
	}
	if pod := p.pods.JSON(text); pod != nil && pod.Name != "" && pod.Namespace != "" {
		return pod
	}
	return nil
}

func decodeItems(list envelope) (objects []Decoded, err error) {
	for _, item := range list.Items {
		if !bytes.HasPrefix(item, []byte("{")) {
			continue
		}
		more, _, itemErr := decodeValue(item, list, false)
		objects = append(objects, more...)
		switch {
		case itemErr == nil, errors.Is(itemErr, errNoKind):
		case err == nil:
			err = itemErr
		default:
			// With more than one object lost, the error no longer stands for one kind.
			err = errors.New(err.Error())
		}
	}
	return objects, err
}

// leadingType finds the type without parsing, where it comes first as kubectl writes it.
func leadingType(text []byte) (meta metav1.TypeMeta, found bool) {
	rest, found := bytes.CutPrefix(text, []byte(`{"apiVersion":"`))
	version, rest, _ := bytes.Cut(rest, []byte(`"`))
	rest, hasKind := bytes.CutPrefix(rest, []byte(`,"kind":"`))
	kind, _, _ := bytes.Cut(rest, []byte(`"`))
	if !found || !hasKind || bytes.HasSuffix(kind, []byte("List")) {
		return meta, false
	}
	return metav1.TypeMeta{APIVersion: string(version), Kind: string(kind)}, true
}

func decodeValue(text []byte, within envelope, listed bool) ([]Decoded, *envelope, error) {
	meta, found := leadingType(text)
	if !found {
		var outside envelope
		var wrongType *json.UnmarshalTypeError
		if err := json.Unmarshal(text, &outside); err != nil && !errors.As(err, &wrongType) {
			return nil, nil, fmt.Errorf("it is not valid JSON: %w", err)
		}
		if listed || (strings.HasSuffix(outside.Kind, "List") && outside.Metadata.Name == "") {
			objects, err := decodeItems(outside)
			return objects, &outside, err
		}
		meta = outside.TypeMeta
		if meta.Kind == "" {
			meta = metav1.TypeMeta{APIVersion: within.APIVersion, Kind: within.elementKind()}
		}
	}
	if meta.Kind == "" {
		return nil, nil, errNoKind
	}
	object, err := Object(text, meta)
	if err != nil || object.Object.GetName() == "" {
		return nil, nil, err
	}
	return []Decoded{object}, nil, nil
}
