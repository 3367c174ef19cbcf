package replay

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/fault"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/tree"
	"github.com/retake/retake/internal/value"
	"github.com/retake/retake/internal/verdict"
	"github.com/retake/retake/internal/view"
)

// Observe records v under a name, and on replay fails the session if v has
// changed. Values with one name are compared in order. Rules address it as
// $.observed.NAME.
//
// A string or []byte is stored as it is, an error as its type and message, and
// anything else as encoding/json spells it, so unexported fields are not seen.
// A value that would leave nothing to compare fails the session.
//
// With options, such as cmpopts.IgnoreFields, go-cmp compares the two values as
// they decode into v's type.
func (s *Session) Observe(name string, v any, opts ...cmp.Option) {
	e, err := observation(name, v)
	var sieve session.Sieve
	if err == nil && len(opts) > 0 && v != nil && e.Part(view.Error) == nil {
		c := comparison{reflect.TypeOf(v), append(slices.Clip(opts), cmp.Exporter(func(reflect.Type) bool { return true }))}
		sieve = c.sieve
		_, err = c.unequal(e, e) // bad options fail now, not when something first differs
	}
	if err != nil {
		s.core.Fail(fmt.Errorf("observed %s cannot be stored: %w", name, err))
		return
	}
	s.core.Produce(e, sieve)
}

func observation(name string, v any) (e *tape.Event, err error) {
	e = tape.NewEvent(view.Observe, tape.Part{Title: name})
	if pointer := reflect.ValueOf(v); pointer.Kind() == reflect.Pointer && pointer.IsNil() {
		v = nil
	}
	switch typed := v.(type) {
	case error:
		failure := tape.Part{Name: view.Error, Title: typed.Error()}
		failure.Attrs.Add(view.AttrType, fault.TypeName(typed))
		e.Parts = append(e.Parts, failure)
	case string:
		err = value.Store(e.Request(), &typed)
	case []byte:
		err = value.Store(e.Request(), &typed)
	default:
		err = value.Store(e.Request(), &v)
	}
	return e, err
}

// A comparison asks go-cmp which differences between two stored values count.
type comparison struct {
	goType reflect.Type
	opts   []cmp.Option
}

func (c comparison) sieve(recorded, replayed *tape.Event, differences []verdict.Difference) []verdict.Difference {
	places, err := c.unequal(recorded, replayed)
	if err != nil {
		return differences // it no longer has the type, so every difference counts
	}
	docs := [2]tree.Value{view.Of(recorded), view.Of(replayed)}
	var paths []string
	for _, place := range places {
		paths = append(paths, existing(place, docs).String())
	}
	return slices.DeleteFunc(differences, func(d verdict.Difference) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return overlap(d.Path, path) })
	})
}

// existing shortens a place until one of the documents has it.
func existing(place tree.Location, docs [2]tree.Value) tree.Location {
	for ; len(place) > 0; place = place[:len(place)-1] {
		for _, doc := range docs {
			if _, ok := place.Get(doc); ok {
				return place
			}
		}
	}
	return place
}

// overlap reports whether one path lies inside the other. A filter, which a rule
// for arrays puts in a path, counts as the whole array.
func overlap(a, b string) bool {
	a, _, _ = strings.Cut(a, "[?")
	if len(a) < len(b) {
		a, b = b, a
	}
	rest, ok := strings.CutPrefix(a, b)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// unequal returns where go-cmp finds that two events' values differ.
func (c comparison) unequal(recorded, replayed *tape.Event) (places []tree.Location, err error) {
	var values [2]any
	for i, e := range [2]*tape.Event{recorded, replayed} {
		pointer := reflect.New(c.goType)
		if err := value.Load(e.Request(), pointer.Interface()); err != nil {
			return nil, fmt.Errorf("go-cmp needs it decoded again: %w", err)
		}
		values[i] = pointer.Elem().Interface()
	}
	defer func() {
		if r := recover(); r != nil { // how go-cmp rejects options
			err = fmt.Errorf("go-cmp: %v", r)
		}
	}()
	collector := &placeCollector{root: tree.Location{{Name: "observed"}, {Name: recorded.Request().Title}}}
	cmp.Equal(values[0], values[1], append(slices.Clip(c.opts), cmp.Reporter(collector))...)
	return collector.places, nil
}

// A placeCollector is a cmp.Reporter that notes where in the JSON each
// inequality lies, as far as that can be told.
type placeCollector struct {
	root   tree.Location
	path   cmp.Path
	places []tree.Location
}

func (c *placeCollector) PushStep(step cmp.PathStep) { c.path = append(c.path, step) }
func (c *placeCollector) PopStep()                   { c.path = c.path[:len(c.path)-1] }

func (c *placeCollector) Report(result cmp.Result) {
	if !result.Equal() {
		c.places = append(c.places, c.place())
	}
}

func (c *placeCollector) place() tree.Location {
	place := slices.Clone(c.root)
	for i := 1; i < len(c.path) && !value.DescribesItself(c.path[i-1].Type()); i++ {
		switch step := c.path[i].(type) {
		case cmp.StructField:
			field := c.path[i-1].Type().Field(step.Index())
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				place = append(place, tree.Step{Name: name})
			} else if !field.Anonymous {
				place = append(place, tree.Step{Name: field.Name})
			}
		case cmp.MapIndex:
			place = append(place, tree.Step{Name: fmt.Sprint(step.Key())})
		case cmp.SliceIndex:
			if step.Key() < 0 {
				return place
			}
			place = append(place, tree.Step{Index: step.Key(), IsItem: true})
		case cmp.Transform:
			return place
		}
	}
	return place
}
