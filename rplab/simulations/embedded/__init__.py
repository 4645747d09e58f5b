"""The built-in engine: a discrete-event simulation of Contiki-NG 5.0 under Cooja."""
