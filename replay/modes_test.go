package replay_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func TestAddRecordsOnlyWhatIsMissing(t *testing.T) {
	a := newAPI(t)
	r := testkit.New(t)
	require.False(t, r.Run("add", a.gets("/a?n=1")).Failed)
	both := func(s *replay.Session) {
		assert.Equal(t, "/a?n=2 #2", fetch(s, a.URL+"/a?n=2"))
		assert.Equal(t, "/a?n=1 #1", fetch(s, a.URL+"/a?n=1"))
		s.Observe("new", 1)
	}
	require.False(t, r.Run("add", both).Failed)
	r.Passes(both)
	assert.EqualValues(t, 2, a.hits.Load())
}

func TestAcceptTakesChangesWithoutTheNetwork(t *testing.T) {
	a := newAPI(t)
	r := testkit.Record(t, func(s *replay.Session) {
		a.gets("/a?n=1", "/gone")(s)
		s.Observe("kept", 1)
		s.Observe("dropped", 1)
	})
	changed := func(s *replay.Session) {
		assert.Equal(t, "/a?n=1 #1", fetch(s, a.URL+"/a?n=2"))
		s.Observe("kept", 2)
		s.Observe("added", 1)
	}
	result := r.Run("accept", changed)
	require.False(t, result.Failed, result.Output)
	r.Passes(changed)

	before := r.Text()
	assert.Contains(t, r.Run("accept", a.gets("/new")).Output, "not in the recording: GET /new")
	assert.Equal(t, before, r.Text())
	assert.EqualValues(t, 2, a.hits.Load())
}

func TestDriftTellsShapeFromValue(t *testing.T) {
	bodies := map[string]string{"/same": `{"a":1}`, "/value": `{"a":1,"list":[1]}`, "/shape": `{"a":1}`}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, bodies[r.URL.Path]) }))
	defer server.Close()
	all := (&api{Server: server}).gets("/same", "/value", "/shape")
	r := testkit.Record(t, all)
	before := r.Text()
	require.False(t, r.Run("drift", all).Failed)

	bodies["/value"], bodies["/shape"] = `{"a":22,"list":[1,2]}`, `{"a":"1"}`
	result := r.Run("drift", all)
	assert.True(t, result.Failed)
	assert.Contains(t, result.Output, "the answer to GET /value changed in value only")
	assert.Contains(t, result.Output, "the answer to GET /shape changed in shape")
	assert.Equal(t, 2, strings.Count(result.Output, "the answer to"))
	assert.False(t, r.Run("drift", all, replay.Ignore("$.response.body")).Failed)
	assert.Equal(t, before, r.Text())
}
