<?xml version="1.0" encoding="utf-8"?>
<annotations><meta><task><labels><label><name>cat</name><type>any</type></label></labels><original_size><width>64</width><height>48</height></original_size></task></meta>
<image name="a.jpg" subset="train" width="64" height="48"><box label="cat" xtl="1" ytl="2" xbr="30" ybr="40" rotation="15"/><polygon label="cat" points="1,2;3,9;8,4"/><ellipse label="a&amp;b" cx="9" cy="9" rx="3" ry="2"/><mask label="cat" left="1" top="2" width="3" height="4"/><points label="cat" points="1,2"/></image>
<track label="cat"><box frame="3" outside="0" xtl="1" ytl="2" xbr="30" ybr="40"/></track></annotations>
