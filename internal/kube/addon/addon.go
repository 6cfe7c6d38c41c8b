// Package addon has the objects of the projects that supply nodes or queue pods, cut down to
// the fields that rules read. Each type reads every version of its API that whystuck knows.
package addon

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Conditions are those of any add-on's object.
type Conditions []metav1.Condition

// Get returns the first condition of one of the types, or an empty one.
func (all Conditions) Get(types ...string) metav1.Condition {
	for _, wanted := range types {
		for _, c := range all {
			if c.Type == wanted {
				return c
			}
		}
	}
	return metav1.Condition{}
}

// True is true if a condition of that type holds.
func (all Conditions) True(conditionType string) bool {
	return all.Get(conditionType).Status == metav1.ConditionTrue
}

// Progressing is an object that begins by waiting for something.
type Progressing interface {
	// Settled is true once the wait is over.
	Settled() bool
	Conditions() Conditions
}

func clone[T any](object *T) *T {
	text, err := json.Marshal(object)
	utilruntime.Must(err)
	copied := new(T)
	utilruntime.Must(json.Unmarshal(text, copied))
	return copied
}
