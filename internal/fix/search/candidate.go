package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
)

// cost is how much of the author's intent a change gives up, and how much it risks.
// A proposal adds or subtracts a little, to rank itself among others of its grade.
type cost int

const (
	// costTypo corrects what was plainly meant.
	costTypo cost = 10
	// costMild keeps all that was asked for.
	costMild cost = 20
	// costRelaxed asks for somewhat less.
	costRelaxed cost = 35
	// costDrastic asks for much less, or for more nodes.
	costDrastic cost = 55
	// costUnsafe removes a safeguard.
	costUnsafe cost = 200
)

// candidate is a change that the search may add to a plan.
type candidate struct {
	fix.Change
	cost cost
	// setting is what it sets. An option has one candidate for each.
	setting setting
	// value tells it from the other candidates for that setting.
	value string
	// doubt, if set, is what no simulation can show about it.
	doubt string
}

// setting is one part of one object.
type setting struct {
	object finding.Ref
	field  string
}

// proposal describes an edit of one object. Its field and value only identify it, and are never shown.
type proposal struct {
	action       finding.Action
	cost         cost
	field, value string
	summary      string
}

// editObject makes the candidate that edits one object.
func editObject[T kube.Object](target finding.Ref, p proposal, edit func(T)) candidate {
	change := fix.Change{
		Action:  p.action,
		Summary: p.summary,
		Targets: []finding.Ref{target},
		Edit:    func(object kube.Object) { edit(object.(T)) },
	}
	return candidate{Change: change, cost: p.cost, setting: setting{target, p.field}, value: p.value}
}

// createObject makes the candidate that creates an object.
func createObject(object kube.Object, summary string) candidate {
	change := fix.Change{Action: finding.CreateObject, Summary: summary, Create: []kube.Object{object}}
	return candidate{Change: change, cost: costMild, setting: setting{object: snapshot.RefOf(object)}}
}

// option is candidates that are made together.
type option []candidate

// alternatives makes an option of each candidate.
func alternatives(candidates []candidate) (options []option) {
	for _, c := range candidates {
		options = append(options, option{c})
	}
	return options
}

func (o option) cost() (total cost) {
	for _, c := range o {
		total += c.cost
	}
	return total
}

func (o option) changes() []fix.Change {
	changes := make([]fix.Change, len(o))
	for i, c := range o {
		changes[i] = c.Change
	}
	return changes
}

// id is equal for options that make the same changes, in any order.
func (o option) id() string {
	parts := make([]string, len(o))
	for i, c := range o {
		parts[i] = fmt.Sprintf("%s|%s|%s|%s|%t", c.setting.object, c.setting.field, c.Action, c.value, c.Restart)
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}

// with returns a copy with more candidates. Each replaces any earlier one for its setting.
func (o option) with(more ...candidate) option {
	o = slices.Clone(o)
	for _, c := range more {
		if earlier := o.find(c.setting); earlier != nil {
			*earlier = c
		} else {
			o = append(o, c)
		}
	}
	return o
}

// find returns the candidate for a setting, or nil.
func (o option) find(s setting) *candidate {
	for i := range o {
		if o[i].setting == s {
			return &o[i]
		}
	}
	return nil
}

func (o option) hasAction(action finding.Action) bool {
	return slices.ContainsFunc(o, func(c candidate) bool { return c.Action == action })
}

// actionsWithin is true if the other option takes all the actions of this one.
func (o option) actionsWithin(other option) bool {
	return !slices.ContainsFunc(o, func(c candidate) bool { return !other.hasAction(c.Action) })
}
