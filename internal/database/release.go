package database

// Release is compared with the oldest release that the database's schema allows.
const Release = "v0.2.0"
