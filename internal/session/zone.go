package session

import (
	"cmp"
	"os"
	"strings"
	"sync"
	"time"
)

// systemZone names the zone that the time package found, which calls it "Local".
var systemZone = sync.OnceValue(func() string {
	link, _ := os.Readlink("/etc/localtime") // without it the zone is a fixed offset
	_, name, _ := strings.Cut(link, "zoneinfo/")
	return cmp.Or(os.Getenv("TZ"), name)
})

// zoneOf returns t's zone as its abbreviation and, where it is known, its
// location: "CET Europe/Oslo".
func zoneOf(t time.Time) string {
	abbreviation, _ := t.Zone()
	location := t.Location().String()
	if location == "Local" {
		location = systemZone()
	}
	if location == abbreviation || strings.HasSuffix(location, "/UTC") {
		return abbreviation
	}
	return strings.TrimSpace(abbreviation + " " + location)
}

var locations sync.Map // by name; loading one reads a file

// locationOf is the inverse of zoneOf, for the time at. Where this machine does
// not know the location, or has other rules for it, the offset is fixed.
func locationOf(zone string, at time.Time) *time.Location {
	abbreviation, name, _ := strings.Cut(zone, " ")
	_, offset := at.Zone()
	if offset == 0 && (zone == "" || zone == "UTC") {
		return time.UTC
	}
	cached, ok := locations.Load(name)
	if !ok {
		cached, _ = time.LoadLocation(name) // nil if it is unknown
		locations.Store(name, cached)
	}
	if location := cached.(*time.Location); location != nil && name != "" {
		if _, there := at.In(location).Zone(); there == offset {
			return location
		}
	}
	return time.FixedZone(abbreviation, offset)
}
