package snapshot

import (
	"index/suffixarray"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// masks mask a snapshot's secrets. Each is prepared on first use, since a healthy cluster has no text to mask.
type masks struct {
	secrets
	// inAllText has the certain secrets, and inOutput the possible ones too.
	inAllText, inOutput func() *redact.Values
	// isName is true of a part of what something is called. That is no secret, and messages make no sense without it.
	isName func(string) bool
}

func newMasks(s *Snapshot, held secrets) masks {
	names := sync.OnceValue(func() *suffixarray.Index { return namesIn(s) })
	isName := func(value string) bool { return len(names().Lookup([]byte(value), 1)) > 0 }
	return masks{
		secrets:   held,
		inAllText: sync.OnceValue(func() *redact.Values { return redact.NewValues(held.certain, isName) }),
		inOutput:  sync.OnceValue(func() *redact.Values { return redact.NewValues(slices.Concat(held.certain, held.possible), isName) }),
		isName:    isName,
	}
}

var namingFields = []string{"Name", "Namespace", "Image", "Labels", "Selector", "Key", "Values", "IP", "Address", "MountPath", "Driver", "Provisioner"}

func naming(field string) bool {
	return slices.ContainsFunc(namingFields, func(suffix string) bool { return strings.HasSuffix(field, suffix) })
}

// namesIn indexes what things are called.
func namesIn(s *Snapshot) *suffixarray.Index {
	names := map[string]bool{}
	for object := range s.Objects() {
		// Healthy pods are most of a cluster, and have the names of their templates.
		if pod, ok := object.(*corev1.Pod); ok && IsHealthy(pod) {
			names[pod.Name] = true
			continue
		}
		rewriteAll(object, func(at spot, text string) string {
			if naming(at.field) {
				names[text] = true
			}
			return text
		})
	}
	return suffixarray.New([]byte(strings.Join(slices.Collect(maps.Keys(names)), "\x00")))
}

// Mask masks what looks like a credential, and the secret values that the evidence held.
func (s *Snapshot) Mask(text string) string { return s.masks.inAllText().Text(text) }

// MaskOutput is Mask for what a container, a probe or a hook has said, which may repeat any of its variables.
func (s *Snapshot) MaskOutput(text string) string { return s.masks.inOutput().Text(text) }

// EventText returns an event's message, masked.
func (s *Snapshot) EventText(e Event) string {
	if e.Object != nil && quotesProgram(e.Object) {
		return s.MaskOutput(e.Message)
	}
	return s.Mask(e.Message)
}

// maskLog also masks whatever the log shows a variable from a Secret to be.
func (s *Snapshot) maskLog(log Log) Log {
	if len(log.Lines) == 0 {
		return log
	}
	var names []string
	if pod := s.Pods.Get(log.Namespace, log.Pod); pod != nil {
		for _, c := range kube.Containers(pod) {
			for _, variable := range c.Env {
				if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
					names = append(names, variable.Name)
				}
			}
		}
	}
	log.Lines = strings.Split(redact.Variables(s.MaskOutput(strings.Join(log.Lines, "\n")), names), "\n")
	return log
}
