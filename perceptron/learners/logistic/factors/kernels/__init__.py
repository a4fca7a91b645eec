"""Compiled loops that grow trees and walk them."""
