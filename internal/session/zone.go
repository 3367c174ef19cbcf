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

// locationOf is the inverse of zoneOf, for the time at.
func locationOf(zone string, at time.Time) *time.Location {
	abbreviation, name, _ := strings.Cut(zone, " ")
	if _, offset := at.Zone(); offset == 0 && (zone == "" || zone == "UTC") {
		return time.UTC
	}
	return Location(abbreviation, name, at)
}

// Location returns the named location of the time at. Where this machine does
// not know it, or has other rules for it, at's offset is fixed.
func Location(abbreviation, name string, at time.Time) *time.Location {
	_, offset := at.Zone()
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
