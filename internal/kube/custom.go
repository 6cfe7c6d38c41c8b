package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/whystuck/whystuck/internal/text/redact"
)

// Custom is an object of a kind that whystuck has no Go type for. It has no spec, since any field of one may hold a secret.
type Custom struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            CustomStatus `json:"status,omitzero"`
}

// DeepCopyObject makes Custom an API object.
func (c *Custom) DeepCopyObject() runtime.Object {
	copied := *c
	c.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(c.Status.Conditions)
	copied.Status.Others = bytes.Clone(c.Status.Others)
	return &copied
}

// IsStale is true if the status describes an earlier generation of the object, so that its controller has yet to see the last change.
func (c *Custom) IsStale() bool {
	return c.Status.ObservedGeneration != 0 && c.Status.ObservedGeneration < c.Generation
}

// CustomStatus is a status of any kind, read by the API conventions. A field that has another form than the conventional one stays empty.
type CustomStatus struct {
	Conditions             Conditions
	Phase, Reason, Message string
	// ObservedGeneration is zero if the controller does not report it.
	ObservedGeneration int64
	// Others is a JSON object of the remaining fields. Read it with Decode.
	Others json.RawMessage
}

// Conditions are those of any object that follows the API conventions.
type Conditions []metav1.Condition

// Get returns the first condition of one of the types, or an empty one.
func (all Conditions) Get(types ...string) metav1.Condition {
	for _, wanted := range types {
		if condition := meta.FindStatusCondition(all, wanted); condition != nil {
			return *condition
		}
	}
	return metav1.Condition{}
}

// True is true if a condition of that type holds.
func (all Conditions) True(conditionType string) bool {
	return meta.IsStatusConditionTrue(all, conditionType)
}

// False is true if a condition of that type is reported, and does not hold.
func (all Conditions) False(conditionType string) bool {
	return meta.IsStatusConditionFalse(all, conditionType)
}

// Decode reads further fields of the status into a struct with JSON tags.
// Credentials, copies of a spec and large fields are not there: UnmarshalJSON has dropped them.
func (s CustomStatus) Decode(into any) error {
	if len(s.Others) == 0 {
		return nil
	}
	return json.Unmarshal(s.Others, into)
}

// These limits keep a dump of many large custom resources small in memory.
const (
	maxConditions   = 32
	maxMessageBytes = 2048
	maxOthersBytes  = 4096
)

// UnmarshalJSON never fails, since no form of a status makes the rest of its object unusable.
func (s *CustomStatus) UnmarshalJSON(text []byte) error {
	*s = CustomStatus{}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(text, &fields)
	s.Conditions = readConditions(take[[]json.RawMessage](fields, "conditions"))
	s.Phase = take[string](fields, "phase")
	s.Reason = take[string](fields, "reason")
	s.Message = clipMessage(take[string](fields, "message"))
	s.ObservedGeneration = take[int64](fields, "observedGeneration")
	s.Others = keptFields(fields)
	return nil
}

// MarshalJSON writes the status in the form that the API has.
func (s CustomStatus) MarshalJSON() ([]byte, error) {
	conventional, err := json.Marshal(struct {
		Conditions         Conditions `json:"conditions,omitempty"`
		Phase              string     `json:"phase,omitempty"`
		Reason             string     `json:"reason,omitempty"`
		Message            string     `json:"message,omitempty"`
		ObservedGeneration int64      `json:"observedGeneration,omitempty"`
	}{s.Conditions, s.Phase, s.Reason, s.Message, s.ObservedGeneration})
	fields := map[string]json.RawMessage{}
	if err := errors.Join(err, s.Decode(&fields), json.Unmarshal(conventional, &fields)); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// take removes a field and returns it, if it has that type.
func take[T any](fields map[string]json.RawMessage, name string) T {
	var value, none T
	if json.Unmarshal(fields[name], &value) != nil {
		return none
	}
	delete(fields, name)
	return value
}

func readConditions(elements []json.RawMessage) (conditions Conditions) {
	elements = elements[:min(len(elements), maxConditions)]
	conditions = slices.Grow(conditions, len(elements))
	for _, text := range elements {
		var read struct {
			metav1.Condition
			// Some controllers write times that metav1.Time refuses, which would cost the fields that follow.
			LastTransitionTime string `json:"lastTransitionTime"`
		}
		_ = json.Unmarshal(text, &read)
		condition := read.Condition
		condition.Message = clipMessage(condition.Message)
		if at, err := time.Parse(time.RFC3339, read.LastTransitionTime); err == nil {
			condition.LastTransitionTime = metav1.NewTime(at)
		}
		if condition.Type != "" {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// clipMessage masks before it cuts, and cuts between words, since a part of a credential could no longer be recognised.
func clipMessage(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	message = redact.Text(message[:min(len(message), 16*maxMessageBytes)])
	if len(message) <= maxMessageBytes {
		return message
	}
	const ellipsis = "…"
	end := strings.LastIndexAny(message[:maxMessageBytes-len(ellipsis)], " \n")
	return message[:max(end, 0)] + ellipsis
}

// healthFields are kept before all others, and in a larger size, because they say whether the object is well.
var healthFields = []string{"health", "parents", "state"}

// keptFields returns as many of the fields as fit in maxOthersBytes, the smallest first.
func keptFields(fields map[string]json.RawMessage) json.RawMessage {
	safe := map[string]json.RawMessage{}
	for name, text := range fields {
		var value any
		if isTooLarge(name, text) || json.Unmarshal(text, &value) != nil || mayHoldSecret(name, value) {
			continue
		}
		dropSecrets(value)
		safe[name], _ = json.Marshal(value)
	}
	smallestFirst := func(a, b string) int { return cmp.Or(len(safe[a])-len(safe[b]), cmp.Compare(a, b)) }
	size := 0
	for _, name := range slices.SortedFunc(maps.Keys(safe), smallestFirst) {
		if slices.Contains(healthFields, name) {
			continue
		}
		size += len(name) + len(safe[name])
		if size > maxOthersBytes {
			delete(safe, name)
		}
	}
	if len(safe) == 0 {
		return nil
	}
	text, _ := json.Marshal(safe)
	return text
}

// isTooLarge spares the parsing of a field that would not be kept.
func isTooLarge(name string, text []byte) bool {
	most := maxOthersBytes
	if slices.Contains(healthFields, name) {
		most *= 16
	}
	// The answer must not depend on the indentation.
	size := len(text) - bytes.Count(text, []byte(" ")) - bytes.Count(text, []byte("\n"))
	return size > most
}

// configurationSuffixes end the names under which controllers copy a spec, settings or a program's results into a status.
var configurationSuffixes = []string{
	"spec", "specs", "template", "templates", "manifest", "manifests", "config", "configuration", "value", "values",
	"params", "parameters", "env", "variables", "args", "arguments", "command", "script", "data", "annotations",
	"inputs", "outputs", "results", "atprovider", "comparedto", "lastapplied",
}

func mayHoldSecret(name string, value any) bool {
	if _, isFlag := value.(bool); isFlag {
		return false
	}
	lower := strings.ToLower(name)
	endsName := func(suffix string) bool { return strings.HasSuffix(lower, suffix) }
	return lower == "source" || lower == "sources" || slices.ContainsFunc(configurationSuffixes, endsName) || redact.SecretName(name)
}

func dropSecrets(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, mayHoldSecret)
		for _, field := range value {
			dropSecrets(field)
		}
	case []any:
		for _, element := range value {
			dropSecrets(element)
		}
	}
}
