"""Optical flow by Neural Gas (Shiralkar and Schalkoff, 2008). Importing this package loads no kernel."""
